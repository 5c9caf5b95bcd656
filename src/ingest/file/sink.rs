//! Handing readings to a sink that can fail.

use super::problem::Problem;
use crate::engine::Reading;

/// Why a stream stopped early.
pub(super) enum Halt<E> {
    File(Problem),
    Sink(E),
}

impl<E, P: Into<Problem>> From<P> for Halt<E> {
    fn from(problem: P) -> Self {
        Self::File(problem.into())
    }
}

/// Lets a sink that can fail take readings from an assembler, which expects none to.
pub(super) struct Relay<F, E> {
    sink: F,
    failure: Option<E>,
}

impl<F: FnMut(&Reading<'_>, Option<bool>) -> Result<(), E>, E> Relay<F, E> {
    pub fn new(sink: F) -> Self {
        Self { sink, failure: None }
    }

    pub fn give(&mut self, reading: &Reading<'_>, label: Option<bool>) {
        if self.failure.is_none() {
            self.failure = (self.sink)(reading, label).err();
        }
    }

    pub fn check(&mut self) -> Result<(), Halt<E>> {
        self.take_failure().map_or(Ok(()), |error| Err(Halt::Sink(error)))
    }

    pub fn take_failure(&mut self) -> Option<E> {
        self.failure.take()
    }
}
