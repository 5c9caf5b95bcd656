//! Packets, the same for both versions of MQTT.
//!
//! PUBLISH is framed here: in place, without allocating, and without needing all of one that is too
//! large. The broker's answers are read here too, and every other packet goes through rumqttc.

mod answer;
mod connect;

use std::borrow::Cow;
use std::fmt::Debug;

use bytes::{BufMut, BytesMut};
use rumqttc::mqttbytes::v4;
use rumqttc::v5::mqttbytes::v5;

pub(super) use self::connect::Terms;
use super::{Delivery, Error, Filter, Packet, Publication};

const PUBLISH: u8 = 0x30;
const DUP: u8 = 0b1000;
const QOS: u8 = 0b0110;
const QOS_1: u8 = 0b0010;
const RETAIN: u8 = 0b0001;
pub(super) const PING: [u8; 2] = [0xc0, 0];
pub(super) const DISCONNECT: [u8; 2] = [0xe0, 0];

/// Room in a packet for the longest topic and as much again of properties.
const ENVELOPE_BYTES: usize = 2 << 16;
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Version {
    V3,
    V5,
}

fn malformed(cause: impl Debug) -> Error {
    Error::Protocol(format!("{cause:?}"))
}

/// Splits a variable byte integer off `bytes`; `None` if it is cut short or too long.
fn varint(bytes: &[u8]) -> Option<(usize, &[u8])> {
    let length = bytes.iter().take(4).position(|byte| byte & 0x80 == 0)? + 1;
    let (digits, rest) = bytes.split_at(length);
    Some((digits.iter().rev().fold(0, |sum, byte| sum << 7 | usize::from(byte & 0x7f)), rest))
}

/// What follows a packet's fixed header.
fn body(packet: &[u8]) -> Option<&[u8]> {
    varint(packet.get(1..)?).map(|(_, body)| body)
}

fn number(bytes: &[u8]) -> Option<(u16, &[u8])> {
    bytes.split_first_chunk().map(|(number, rest)| (u16::from_be_bytes(*number), rest))
}

/// The length of the first packet in `bytes`, once enough of it has arrived to decode it. That is
/// all of it, unless its payload must be past `payload_bytes`.
pub(super) fn frame(bytes: &[u8], payload_bytes: usize) -> Result<Option<usize>, Error> {
    let Some((remaining, body)) = bytes.get(1..).and_then(varint) else {
        return if bytes.len() > 4 { Err(malformed("a bad length")) } else { Ok(None) };
    };
    let too_large = remaining > payload_bytes.saturating_add(ENVELOPE_BYTES);
    let needed = if too_large { ENVELOPE_BYTES } else { remaining };
    Ok((body.len() >= needed).then_some(bytes.len() - body.len() + remaining))
}

impl Version {
    pub fn subscribe(self, id: u16, filters: &[Filter]) -> Result<BytesMut, Error> {
        let mut out = BytesMut::new();
        if self == Self::V3 {
            let convert = |filter: &Filter| {
                v4::SubscribeFilter::new(filter.path.clone(), rumqttc::QoS::AtLeastOnce)
            };
            let packet = v4::Subscribe { pkid: id, filters: filters.iter().map(convert).collect() };
            packet.write(&mut out).map_err(malformed)?;
        } else {
            let convert = |filter: &Filter| v5::Filter {
                // No Local is a protocol error on a shared subscription.
                nolocal: !filter.echo && !filter.path.starts_with('$'),
                ..v5::Filter::new(&filter.path, rumqttc::v5::mqttbytes::QoS::AtLeastOnce)
            };
            let filters = filters.iter().map(convert).collect();
            let packet = v5::Subscribe { pkid: id, filters, properties: None };
            packet.write(&mut out).map_err(malformed)?;
        }
        Ok(out)
    }

    pub fn unsubscribe(self, id: u16, filters: &[String]) -> Result<BytesMut, Error> {
        let (filters, mut out) = (filters.to_vec(), BytesMut::new());
        if self == Self::V3 {
            v4::Unsubscribe { pkid: id, topics: filters }.write(&mut out).map_err(malformed)?;
        } else {
            let packet = v5::Unsubscribe { pkid: id, filters, properties: None };
            packet.write(&mut out).map_err(malformed)?;
        }
        Ok(out)
    }

    /// A plain PUBACK is the same in both versions.
    pub fn acknowledge(id: u16, out: &mut BytesMut) {
        v4::PubAck::new(id).write(out).expect("a PUBACK has a fixed size");
    }

    /// Writes a PUBLISH, at QoS 1 if it has an id. Returns false if `terms` forbid its size.
    pub fn publish(
        self,
        message: &Publication,
        id: Option<u16>,
        terms: &Terms,
        out: &mut BytesMut,
    ) -> bool {
        let Publication { topic, payload, retain, .. } = message;
        let extras = 2 * usize::from(id.is_some()) + usize::from(self == Self::V5);
        let mut remaining = 2 + topic.len() + extras + payload.len();
        let Ok(topic_length) = u16::try_from(topic.len()) else { return false };
        if remaining + 5 > terms.packet_bytes {
            return false;
        }
        let qos = if id.is_some() { QOS_1 } else { 0 };
        out.put_u8(PUBLISH | qos | if *retain && terms.retain { RETAIN } else { 0 });
        while remaining > 0x7f {
            out.put_u8(remaining as u8 | 0x80);
            remaining >>= 7;
        }
        out.put_u8(remaining as u8);
        out.put_u16(topic_length);
        out.put_slice(topic);
        if let Some(id) = id {
            out.put_u16(id);
        }
        if self == Self::V5 {
            out.put_u8(0); // No properties.
        }
        out.put_slice(payload);
        true
    }

    /// Decodes a packet that [`frame`] found, which may lack its end.
    pub fn decode(self, packet: &[u8], payload_bytes: usize) -> Result<Packet<'_>, Error> {
        if packet.first().is_some_and(|first| first & 0xf0 == PUBLISH) {
            let delivery = self.delivery(packet, payload_bytes);
            delivery.map(Packet::Delivery).ok_or_else(|| malformed("a bad PUBLISH"))
        } else {
            self.answer(packet).unwrap_or_else(|| Err(malformed("a packet is cut short")))
        }
    }

    fn delivery(self, packet: &[u8], payload_bytes: usize) -> Option<Delivery<'_>> {
        let (&flags, rest) = packet.split_first()?;
        let (remaining, body) = varint(rest)?;
        let (length, rest) = number(body)?;
        let (topic, mut rest) = rest.split_at_checked(length.into())?;
        let mut id = None;
        if flags & QOS != 0 {
            (id, rest) = number(rest).map(|(id, rest)| (Some(id), rest))?;
        }
        let mut payload = (body.len() == remaining).then_some(rest);
        if self == Self::V5 && payload.is_some() {
            let (properties, rest) = varint(rest)?;
            payload = Some(rest.get(properties..)?);
        }
        Some(Delivery {
            topic: str::from_utf8(topic).map_or_else(|_| String::from_utf8_lossy(topic), Cow::from),
            payload: payload.filter(|payload| payload.len() <= payload_bytes),
            id,
            retain: flags & RETAIN != 0,
            redelivered: flags & DUP != 0,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encoded(version: Version, bytes: usize) -> BytesMut {
        let message = Publication {
            topic: "温度/1".into(),
            payload: vec![7; bytes].into(),
            confirm: true,
            retain: true,
        };
        let mut out = BytesMut::new();
        assert!(version.publish(&message, Some(513), &Terms::default(), &mut out));
        out
    }

    #[test]
    fn publish_agrees_with_rumqttc() {
        for bytes in [0, 100, 127, 128, 20_000, 3_000_000] {
            let Ok(v4::Packet::Publish(old)) =
                v4::Packet::read(&mut encoded(Version::V3, bytes), usize::MAX)
            else {
                panic!("no PUBLISH");
            };
            assert_eq!((&*old.topic, old.pkid, old.payload.len()), ("温度/1", 513, bytes));
            let Ok(v5::Packet::Publish(mut new)) =
                v5::Packet::read(&mut encoded(Version::V5, bytes), None)
            else {
                panic!("no PUBLISH");
            };
            let user_properties = vec![("key".into(), "value".into())];
            new.properties = Some(v5::PublishProperties { user_properties, ..Default::default() });
            let mut packet = BytesMut::new();
            new.write(&mut packet).unwrap();
            assert_eq!(frame(&packet, usize::MAX).unwrap(), Some(packet.len()));
            assert_eq!(frame(&packet[..packet.len() - 1], usize::MAX).unwrap(), None);
            let ours = Version::V5.delivery(&packet, usize::MAX).unwrap();
            assert_eq!((&*ours.topic, ours.id, ours.retain), ("温度/1", Some(513), true));
            assert_eq!(ours.payload, Some(&*vec![7; bytes]));
        }
    }

    #[test]
    fn an_oversized_message_is_known_from_its_start() {
        for version in [Version::V3, Version::V5] {
            let packet = encoded(version, 3_000_000);
            let start = &packet[..200_000];
            assert_eq!(frame(start, 1_000).unwrap(), Some(packet.len()));
            let delivery = version.delivery(start, 1_000).unwrap();
            assert_eq!((delivery.id, delivery.payload), (Some(513), None));
        }
    }
}
