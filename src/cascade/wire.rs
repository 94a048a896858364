//! The messages of `proto/cascade.proto`, as `build.rs` generates them.
#![allow(
    clippy::all,
    clippy::pedantic,
    dead_code,
    unused_qualifications,
    reason = "generated"
)]

include!(concat!(env!("OUT_DIR"), "/cascade.rs"));
