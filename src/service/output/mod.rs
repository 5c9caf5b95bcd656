//! From verdicts to the broker.
//!
//! `outputs` spells each as a message on one of the `topics`. Alarms and the `outage` pass the `board`,
//! which has them made durable first. Messages stay in the `outbox` until the broker confirms them, and
//! only then do the `acks` let their reading go. `vetting` finds those that a broker hangs up on.

pub mod acks;
pub mod board;
pub mod outage;
pub mod outbox;
pub mod outputs;
pub mod topics;
pub mod vetting;
