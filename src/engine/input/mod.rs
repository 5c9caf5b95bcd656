//! From a reading as it came to values that a model can take.

pub mod clock;
pub mod sensor;
pub mod signal;
pub mod silence;
pub mod tags;
pub mod window;
