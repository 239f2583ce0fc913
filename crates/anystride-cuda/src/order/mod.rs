//! The order of work across streams.
//!
//! Calls on one stream cost no events. Each allocation remembers where on which streams it was last used, and a call
//! on another stream waits for those places. Functions here expect the GPU's context to be current.

mod capture;
mod event;
mod history;
mod stream;

pub use capture::Capture;
pub use event::Event;
pub use history::History;
pub use stream::{Site, Stream};
