//! From a message to its verdicts.
//!
//! The `pipeline` decodes each message and assembles readings for the `scorer`. A reading whose model
//! is still in `training` is kept `waiting`. `residency` moves assets between memory and the store.

pub mod pipeline;
pub mod residency;
pub mod scorer;
pub mod training;
pub mod waiting;
