//! Holds our framing and decoding to rumqttc's, for tests and fuzzing.

use bytes::BytesMut;
use rumqttc::mqttbytes::v4;
use rumqttc::v5::mqttbytes::v5;

use super::Packet;
use super::wire::{Version, frame};

/// Reads `bytes` as a broker's stream in both versions, and panics if rumqttc finds a message in
/// it that we do not.
pub fn compare_packets(mut bytes: &[u8]) {
    while let Ok(Some(length)) = frame(bytes, usize::MAX) {
        let (packet, rest) = bytes.split_at(length);
        assert!(matches!(frame(&packet[..length - 1], usize::MAX), Ok(None)));
        for version in [Version::V3, Version::V5] {
            let _ = version.connected(packet);
            let ours = match version.decode(packet, usize::MAX) {
                Ok(Packet::Delivery(message)) => {
                    message.payload.map(|payload| (message.topic.as_bytes().into(), payload.into()))
                }
                _ => None,
            };
            if let Some(theirs) = message(version, packet) {
                assert_eq!(ours, Some(theirs), "{version:?} {packet:02x?}");
            }
        }
        bytes = rest;
    }
}

/// The topic and payload that rumqttc finds, if the topic is text.
fn message(version: Version, packet: &[u8]) -> Option<(Vec<u8>, Vec<u8>)> {
    if packet[0] >> 4 != 3 {
        return None;
    }
    let mut bytes = BytesMut::from(packet);
    match version {
        Version::V3 => match v4::Packet::read(&mut bytes, usize::MAX) {
            Ok(v4::Packet::Publish(found)) => Some((found.topic.into(), found.payload.into())),
            _ => None,
        },
        // It reads properties past their stated length, so those with any are left out.
        Version::V5 => match v5::Packet::read(&mut bytes, None) {
            Ok(v5::Packet::Publish(found))
                if found.properties.is_none() && str::from_utf8(&found.topic).is_ok() =>
            {
                Some((found.topic.into(), found.payload.into()))
            }
            _ => None,
        },
    }
}
