//! What the API does around the arithmetic: views, printing, the cost of a call, and the aids to debugging.

mod building;
mod debugging;
mod printing;
mod released;
mod repeated_calls;
mod tensors;
mod views;
