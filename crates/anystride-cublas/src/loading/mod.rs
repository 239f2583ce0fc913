//! Getting between a program and cuBLAS.
//!
//! A caller arrives in one of three ways, and all end in [`enter`], which can jump on to the real routine with the
//! caller's own registers and stack.
//!
//! | caller | preloaded or linked first | attached later |
//! |---|---|---|
//! | links cuBLAS | the loader binds it to our exports | `attach` points its imports at stubs |
//! | uses `dlsym` | our `dlsym` gives it a stub | `attach` points the symbol table and kept pointers at stubs |

mod assembly;
mod attach;
mod entry;
mod lookup;
mod objects;
mod site;

pub use assembly::enter;
pub(crate) use assembly::way_in;
pub use attach::attach;
pub use entry::{Arguments, FIRST_EXPORT};
pub use site::{Getters, HandleGetters, LtGetter, LtGetters};
