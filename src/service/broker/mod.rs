//! The service's dealings with its broker, which is the plant's or the `embedded` one.

mod drops;
#[cfg(feature = "embedded-broker")]
pub mod embedded;
mod handover;
mod lag;
mod link;
pub mod sweep;
mod symptoms;

pub use handover::{Handover, Handovers};
pub use lag::Lag;
pub use link::{Link, Past, Readiness};

#[cfg(not(feature = "embedded-broker"))]
pub mod embedded {
    use super::Handovers;
    use crate::config::Settings;
    use crate::service::Error;
    use crate::service::status::telemetry::Telemetry;

    pub async fn start(
        _: &mut Settings,
        _: &str,
        _: &Telemetry,
    ) -> Result<(std::future::Ready<()>, Handovers), Error> {
        Err(Error::NoBroker)
    }
}
