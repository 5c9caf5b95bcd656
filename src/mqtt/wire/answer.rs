//! The broker's answers once it is connected.
//!
//! rumqttc knows only the reason codes that the standard lists for each packet, and no DISCONNECT
//! of three bytes. Brokers send both, and their cause must not be lost.

use super::{Version, body, number, varint};
use crate::mqtt::{Error, Grant, Packet, Reason};

const PUBACK: u8 = 4;
const SUBACK: u8 = 9;
const UNSUBACK: u8 = 11;
const DISCONNECT: u8 = 14;

/// The properties that these packets may have.
const SERVER_REFERENCE: u8 = 0x1c;
const REASON_STRING: u8 = 0x1f;
const USER_PROPERTY: u8 = 0x26;

impl Version {
    /// Reads any packet but PUBLISH; `None` if it is cut short. The answer to an UNSUBSCRIBE is a
    /// subscription with no grants.
    pub(super) fn answer(self, packet: &[u8]) -> Option<Result<Packet<'static>, Error>> {
        let body = body(packet)?;
        Some(match packet[0] >> 4 {
            PUBACK => {
                let (id, rest) = number(body)?;
                Ok(Packet::Confirmed(id, refusal(rest)))
            }
            SUBACK => Ok(Packet::Subscribed(self.grants(number(body)?.1)?)),
            UNSUBACK => Ok(Packet::Subscribed(Vec::new())),
            DISCONNECT if body.first() == Some(&Reason::TAKEN_OVER) => Err(Error::TakenOver),
            DISCONNECT => Err(refusal(body).map_or(Error::Closed, Error::Dismissed)),
            _ => Ok(Packet::Other),
        })
    }

    fn grants(self, mut codes: &[u8]) -> Option<Vec<Grant>> {
        let mut said = None;
        if self == Self::V5 {
            said = remark(codes);
            let (properties, rest) = varint(codes)?;
            codes = rest.get(properties..)?;
        }
        let grant = |&code| match code {
            0 => Grant::Unassured,
            1..Reason::FAILURE => Grant::Assured,
            _ => Grant::Refused(Reason::new(code, said)),
        };
        Some(codes.iter().map(grant).collect())
    }
}

/// Reads a reason code and its properties, either of which may be left out.
fn refusal(bytes: &[u8]) -> Option<Reason> {
    let (&code, properties) = bytes.split_first()?;
    (code >= Reason::FAILURE).then(|| Reason::new(code, remark(properties)))
}

/// The reason string among properties, which start with their length.
pub(super) fn remark(properties: &[u8]) -> Option<&[u8]> {
    let (length, rest) = varint(properties)?;
    let mut rest = rest.get(..length)?;
    loop {
        let (&property, value) = rest.split_first()?;
        let (first, after) = text(value)?;
        rest = match property {
            REASON_STRING => return Some(first),
            SERVER_REFERENCE => after,
            USER_PROPERTY => text(after)?.1,
            _ => return None,
        };
    }
}

fn text(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = number(bytes)?;
    rest.split_at_checked(length.into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mqtt::oracle::compare_packets;

    fn read(packet: &[u8]) -> String {
        compare_packets(packet);
        match Version::V5.answer(packet).unwrap() {
            Ok(Packet::Confirmed(_, Some(reason))) => reason.to_string(),
            Ok(other) => format!("{other:?}"),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn a_refusal_keeps_its_cause_in_every_form() {
        for (packet, expected) in [
            (&b"\x40\x02\0\x07"[..], "Confirmed(7, None)"),
            (b"\x40\x03\0\x07\x10", "Confirmed(7, None)"),
            (b"\x40\x03\0\x07\x95", "the message is too large; raise"),
            (b"\x40\x03\0\x07\xf0", "reason code 0xf0"),
            (
                b"\x40\x10\0\x07\x87\x0c\x26\0\x01k\0\x01v\x1f\0\x02no",
                "not authorized, \"no\"; check",
            ),
            (b"\xe0\x00", "closed the connection"),
            (b"\xe0\x01\x95", "ended the connection: the message is too large"),
            (b"\xe0\x02\x8e\0", "taken over the session"),
            (b"\x90\x05\xff\xff\0\x01\0", "Subscribed([Assured, Unassured])"),
        ] {
            assert!(read(packet).contains(expected), "{}", read(packet));
        }
    }
}
