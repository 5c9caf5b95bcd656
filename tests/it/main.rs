//! Tests of the built binary and the library's public interface, a module per topic.
//!
//! Those that need other programs are ignored by default: run them with `cargo test -- --ignored`.

mod api;
mod config;
mod demo;
mod deploy;
mod engine;
mod evaluate;
mod ingest;
mod notify;
#[cfg(unix)]
mod outputs;
mod page;
mod replay;
mod review;
mod score;
mod service;
mod stored;
mod support;
#[cfg(all(unix, feature = "embedded-broker"))]
mod tutorial;
