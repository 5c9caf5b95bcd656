//! `isowatch run`, against real brokers.

mod assurance;
mod certificates;
#[cfg(feature = "embedded-broker")]
mod changes;
mod commands;
mod connections;
mod delivery;
#[cfg(feature = "embedded-broker")]
mod embedded;
#[cfg(feature = "embedded-broker")]
mod groups;
mod instances;
mod kills;
mod limits;
#[cfg(feature = "embedded-broker")]
mod memory;
#[cfg(feature = "embedded-broker")]
mod past;
mod proxy;
mod rabbitmq;
#[cfg(feature = "embedded-broker")]
mod refusals;
#[cfg(feature = "embedded-broker")]
mod renames;
#[cfg(feature = "embedded-broker")]
mod scripted;
mod state;

use crate::support::{Mosquitto, Plant, Service};

const PUMP: &str = "plant/pump";
/// The readings that an asset only learns from.
const WARMUP: usize = 300;
/// Readings after which an asset knows noise well enough to stay quiet on it.
const SETTLED: usize = 1_500;
/// The arguments for that warm-up, with every score published.
const SCORING: [&str; 3] = ["--warmup", "300", "--publish-scores"];
const PROTOCOLS: [&str; 2] = ["broker.protocol=5", "broker.protocol=3.1.1"];

/// A broker, a plant, and the service with [`SCORING`] and more `args`.
fn rig(args: &[&str]) -> (Mosquitto, Plant, Service) {
    let broker = Mosquitto::start();
    let plant = Plant::connect(broker.port);
    let service = Service::start(&broker.url(), &[&SCORING, args].concat());
    (broker, plant, service)
}

/// Feeds the pump healthy readings up to [`SETTLED`], and waits for their scores.
fn settle(plant: &Plant) {
    plant.feed(PUMP, 0..SETTLED, 0.0);
    plant.await_scores(PUMP, WARMUP..SETTLED);
}
