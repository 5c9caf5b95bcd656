//! Acknowledgements: each delivery is acknowledged in order, once all that it led to is confirmed.

use std::collections::VecDeque;

use tokio::sync::oneshot;
use xxhash_rust::xxh64::xxh64;

use crate::engine::Time;
use crate::mqtt::Delivery;

/// How a delivery is acknowledged.
#[derive(Debug)]
pub enum Receipt {
    /// With this packet id, on the present connection.
    Packet(u16),
    /// By the embedded broker, which waits for this.
    Handover(oneshot::Sender<()>),
    /// Not at all, since its connection is gone.
    Void,
}

/// The deliveries that the broker still waits to hear about.
///
/// Each has a ticket, in order of arrival. One is *open* while a reading of its own, or an earlier
/// one, waits for a model. Then it is *sealed* with the number of outputs so far.
#[derive(Default)]
pub struct Acks {
    open: VecDeque<Receipt>,
    sealed: VecDeque<(Receipt, u64)>,
    next_ticket: u64,
    /// By packet id: a hash of the payload that last had it, and when that arrived.
    arrivals: Vec<(u64, Time)>,
}

impl Acks {
    /// The ticket of the next delivery.
    pub fn next_ticket(&self) -> u64 {
        self.next_ticket
    }

    /// When a delivery first arrived. A repeat that has no time of its own must get the same time
    /// again, for the engine to know it.
    pub fn first_arrival(&mut self, delivery: &Delivery<'_>, now: Time) -> Time {
        let (Some(id), Some(payload)) = (delivery.id, delivery.payload) else { return now };
        if self.arrivals.len() <= id.into() {
            self.arrivals.resize(usize::from(id) + 1, Default::default());
        }
        let hash = xxh64(payload, delivery.topic.len() as u64);
        let slot = &mut self.arrivals[usize::from(id)];
        if !(delivery.redelivered && slot.0 == hash) {
            *slot = (hash, now);
        }
        slot.1
    }

    /// Adds the delivery that has the next ticket.
    pub fn push(&mut self, receipt: Receipt) {
        self.open.push_back(receipt);
        self.next_ticket += 1;
    }

    /// Seals the deliveries before the ticket `waiting`, or all, with `outputs` outputs so far.
    pub fn seal(&mut self, waiting: Option<u64>, outputs: u64) {
        let still_open = waiting.map_or(0, |ticket| self.next_ticket - ticket);
        let count = self.open.len().saturating_sub(still_open as usize);
        self.sealed.extend(self.open.drain(..count).map(|receipt| (receipt, outputs)));
    }

    /// The next delivery to acknowledge, given that the first `settled` outputs are confirmed.
    pub fn pop(&mut self, settled: u64) -> Option<Receipt> {
        self.sealed.pop_front_if(|(_, outputs)| *outputs <= settled).map(|(receipt, _)| receipt)
    }

    /// Deliveries that are yet to be acknowledged.
    pub fn pending(&self) -> usize {
        self.open.len() + self.sealed.len()
    }

    /// Drops the packet ids, which mean nothing on another connection.
    pub fn handle_disconnect(&mut self) {
        let is_packet = |receipt: &Receipt| matches!(receipt, Receipt::Packet(_));
        self.sealed.retain(|(receipt, _)| !is_packet(receipt));
        // The open ones keep their places, by which their tickets are known.
        self.open
            .iter_mut()
            .filter(|receipt| is_packet(receipt))
            .for_each(|receipt| *receipt = Receipt::Void);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pop(acks: &mut Acks, settled: u64) -> Option<u16> {
        if let Receipt::Packet(id) = acks.pop(settled)? { Some(id) } else { None }
    }

    #[test]
    fn a_handover_outlasts_the_connection() {
        let mut acks = Acks::default();
        acks.push(Receipt::Packet(7));
        acks.push(Receipt::Handover(oneshot::channel().0));
        acks.handle_disconnect();
        acks.seal(Some(1), 0);
        assert!(matches!([acks.pop(0), acks.pop(0)], [Some(Receipt::Void), None]));
        acks.seal(None, 0);
        assert!(matches!(acks.pop(0), Some(Receipt::Handover(_))));
    }

    #[test]
    fn a_delivery_waits_for_its_readings_and_then_its_outputs() {
        let mut acks = Acks::default();
        (7..10).for_each(|id| acks.push(Receipt::Packet(id)));
        acks.seal(Some(1), 2);
        assert_eq!([1, 2, 9].map(|settled| pop(&mut acks, settled)), [None, Some(7), None]);
        acks.seal(None, 5);
        assert_eq!([4, 5, 5].map(|settled| pop(&mut acks, settled)), [None, Some(8), Some(9)]);
    }

    #[test]
    fn only_a_repeat_keeps_its_first_arrival() {
        let mut acks = Acks::default();
        let mut arrive = |payload: &str, redelivered, micros| {
            let payload = Some(payload.as_bytes());
            let delivery =
                Delivery { topic: "a".into(), payload, id: Some(3), retain: false, redelivered };
            acks.first_arrival(&delivery, Time::from_micros(micros)).micros()
        };
        assert_eq!([arrive("1", false, 10), arrive("1", true, 20)], [10, 10]);
        assert_eq!([arrive("2", true, 30), arrive("2", false, 40)], [30, 40]);
    }
}
