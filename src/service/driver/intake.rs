//! How the loop takes messages, from the connection and from the embedded broker, and when it does not.

use std::time::{Duration, Instant};

use super::Driver;
use crate::mqtt::{self, Packet};
use crate::service::output::acks::Receipt;
use crate::service::output::topics::Kind;
use crate::service::scoring::pipeline::Pipeline;

/// The longest that a stop waits for models and confirmations.
const DRAIN: Duration = Duration::from_secs(4);
/// The embedded broker's messages that are taken in one turn: about a millisecond of work.
const HANDOVERS_AT_ONCE: usize = 256;

/// What the loop does with deliveries.
#[derive(Clone, Copy, PartialEq)]
pub enum Intake {
    Open,
    /// The outbox is full, but its confirmations come behind the deliveries, so reading must go on.
    /// Deliveries at QoS 1 are left unacknowledged, for the next connection to get again.
    Overrun,
    /// The service is stopping, and leaves them all to the next run.
    Closed(Instant),
}

impl Driver {
    /// Deals with the packets that have arrived.
    pub(super) fn receive(&mut self) -> Result<(), mqtt::Error> {
        while self.intake != Intake::Open || !self.pipeline.is_held_up() {
            let Some(connection) = self.link.connection() else { break };
            let outputs = &mut self.pipeline.scorer.outputs;
            match connection.next_packet()? {
                Some(Packet::Delivery(delivery)) => {
                    // Our own probe makes no output, and a new connection would lose readings at QoS 0.
                    let must_wait = delivery.id.is_some()
                        && outputs.outbox.is_full()
                        && Kind::Probe.strip(outputs.prefix(), &delivery.topic).is_none();
                    if self.intake == Intake::Open && must_wait {
                        self.intake = Intake::Overrun;
                    }
                    self.deliveries += 1;
                    self.arrived = self.arrived + Duration::from_micros(1);
                    if self.intake == Intake::Open
                        || (self.intake == Intake::Overrun && delivery.id.is_none())
                    {
                        let receipt = delivery.id.map(Receipt::Packet);
                        self.pipeline.handle_delivery(&delivery, receipt, self.arrived);
                    }
                    if let Some(id) = delivery.id.filter(|_| !delivery.redelivered) {
                        self.link.handle_id(id);
                    }
                }
                Some(Packet::Confirmed(id, refusal)) => {
                    outputs.outbox.handle_confirmed(id, refusal);
                }
                Some(Packet::Subscribed(grants)) => {
                    self.link.handle_subscribed(grants);
                    self.pipeline.save_past(self.link.past());
                }
                Some(Packet::Other) => {}
                None => break,
            }
        }
        Ok(())
    }

    /// Deals with the embedded broker's message that woke the loop, and with those behind it.
    pub(super) fn take_handovers(&mut self) {
        while let Some(handovers) = &mut self.handovers
            && (1..HANDOVERS_AT_ONCE).contains(&self.handed.len())
            && let Ok(handover) = handovers.try_recv()
        {
            self.handed.push(handover);
        }
        for mut handover in self.handed.drain(..) {
            self.deliveries += 1;
            self.arrived = self.arrived + Duration::from_micros(1);
            let receipt = handover.receipt.take().map(Receipt::Handover);
            self.pipeline.handle_delivery(&handover.delivery(), receipt, self.arrived);
        }
    }

    /// Takes no more messages, but for those that the embedded broker has handed over already.
    pub(super) fn handle_stop(&mut self) {
        self.intake = Intake::Closed(Instant::now() + DRAIN);
        self.pipeline.scorer.outputs.status(false);
        if let Some(mut handovers) = self.handovers.take() {
            handovers.close();
            self.handed.extend(std::iter::from_fn(|| handovers.try_recv().ok()));
        }
    }

    /// Whether every reading is scored, and answered as far as there is a broker to answer to.
    pub(super) fn is_drained(&mut self) -> bool {
        let Pipeline { scorer, waiting, acks, .. } = &self.pipeline;
        let answered = match self.intake {
            Intake::Overrun => acks.pending() == 0 && !scorer.outputs.outbox.is_full(),
            _ => scorer.outputs.outbox.pending() == 0,
        };
        waiting.is_empty() && (answered || self.link.connection().is_none())
    }
}
