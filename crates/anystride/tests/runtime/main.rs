//! The GPU runtime through the public API: streams, graphs, memory, faults and caches.
//!
//! Each test runs in a process of its own, since limits, captures and the environment belong to the whole process.
//! Tests named `mock` use a stand-in for the driver that checks its rules, and need NVRTC and `cc` but no GPU. Tests
//! named `gpu` need a GPU and check values too; they are ignored unless `--include-ignored` asks for them.

#![cfg(all(feature = "cuda", target_os = "linux"))]

#[macro_use]
mod harness;

mod costs;
mod declining;
mod faults;
mod graphs;
mod groups;
mod huge;
mod kernel_cache;
mod layouts;
mod managed;
mod memory;
mod networks;
mod streams;
mod stress;
