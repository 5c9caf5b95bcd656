//! Numbers, times, names and JSON as devices and spreadsheets write them. Messages and files share
//! these, so a value reads the same either way.

pub mod json;
pub mod number;
#[cfg(any(test, fuzzing))]
pub mod oracles;
pub mod quality;
#[cfg(test)]
mod seeded;
pub mod stamp;
pub mod words;
