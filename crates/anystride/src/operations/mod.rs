//! The public operations. Each only records its operands; `describe` gives it its meaning.

pub mod einsum;
pub mod groups;
pub mod maps;
pub mod products;
pub mod scales;
