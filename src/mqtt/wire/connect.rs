//! CONNECT, and the terms in the broker's answer.

use std::time::Duration;

use bytes::BytesMut;
use rumqttc::mqttbytes::v4;
use rumqttc::v5::mqttbytes::v5;

use super::answer::remark;
use super::{Version, body, malformed};
use crate::mqtt::{Error, Reason, Session};

/// Unacknowledged messages that we take at once: enough to keep a distant broker's link full.
const RECEIVE_MAXIMUM: u16 = 4_096;
/// Unconfirmed messages that we send where the broker states no limit: the least of hosted brokers.
const UNSTATED_WINDOW: u16 = 100;

/// What the broker allows.
#[derive(Debug, Clone, Copy)]
pub struct Terms {
    pub window: u16,
    pub packet_bytes: usize,
    pub qos_1: bool,
    pub retain: bool,
    pub keep_alive: Option<u16>,
    /// How long it keeps the session, if not as long as was asked.
    pub expiry: Option<Duration>,
    /// Whether it still had the session.
    pub resumed: bool,
}

impl Default for Terms {
    fn default() -> Self {
        Self {
            window: UNSTATED_WINDOW,
            packet_bytes: (1 << 28) - 1,
            qos_1: true,
            retain: true,
            keep_alive: None,
            expiry: None,
            resumed: false,
        }
    }
}

impl Version {
    pub fn connect(
        self,
        session: &Session,
        assumed: Terms,
        keep_alive: u16,
        login: Option<(&str, &str)>,
        out: &mut BytesMut,
    ) -> Result<(), Error> {
        let (client_id, clean) = (session.client_id.clone(), session.expiry.is_none());
        let will = session.will.as_ref();
        if self == Self::V3 {
            let mut connect = v4::Connect::new(client_id);
            (connect.keep_alive, connect.clean_session) = (keep_alive, clean);
            connect.login = login.map(|(user, password)| v4::Login::new(user, password));
            connect.last_will = will.map(|(topic, payload)| {
                v4::LastWill::new(topic, payload.clone(), rumqttc::QoS::AtLeastOnce, assumed.retain)
            });
            return connect.write(out).map(drop).map_err(malformed);
        }
        // No packet size is advertised: mosquitto leaks an in-flight slot for each message that it
        // then discards.
        let mut properties = v5::ConnectProperties::new();
        properties.receive_maximum = Some(RECEIVE_MAXIMUM);
        properties.session_expiry_interval =
            session.expiry.map(|expiry| expiry.as_secs().try_into().unwrap_or(u32::MAX));
        let will = will.map(|(topic, payload)| {
            use rumqttc::v5::mqttbytes::QoS::{AtLeastOnce, AtMostOnce};
            let qos = if assumed.qos_1 { AtLeastOnce } else { AtMostOnce };
            v5::LastWill::new(topic, payload.clone(), qos, assumed.retain, None)
        });
        let login = login.map(|(user, password)| v5::Login::new(user, password));
        let connect =
            v5::Connect { keep_alive, client_id, clean_start: clean, properties: Some(properties) };
        connect.write(&will, &login, out).map(drop).map_err(malformed)
    }

    /// Reads the broker's answer to [`connect`](Self::connect).
    pub fn connected(self, packet: &[u8]) -> Result<Terms, Error> {
        let Some(&[flags, code, ref properties @ ..]) = body(packet) else {
            return Err(malformed("no CONNACK"));
        };
        let refused = |code| Err(Error::Refused(Reason::new(code, remark(properties))));
        let usual = Terms { resumed: flags & 1 != 0, ..Terms::default() };
        // The low codes are those of 3.1.1, which an older broker uses whatever it was asked in.
        match code {
            0 if self == Self::V3 || properties.is_empty() => Ok(usual),
            0 => stated_terms(packet, usual),
            1 | 0x84 => Err(Error::Version),
            2 => refused(Reason::BAD_CLIENT_ID),
            3 => refused(Reason::UNAVAILABLE),
            4 | 5 | 0x86 | 0x87 => Err(Error::Login),
            0x9a => Err(Error::NoRetain),
            0x9b => Err(Error::NoQos1),
            code => refused(code),
        }
    }
}

fn stated_terms(packet: &[u8], usual: Terms) -> Result<Terms, Error> {
    let answer = v5::Packet::read(&mut packet.into(), None).map_err(malformed)?;
    let v5::Packet::ConnAck(v5::ConnAck { properties: Some(stated), .. }) = answer else {
        return Ok(usual);
    };
    Ok(Terms {
        window: stated.receive_max.unwrap_or(u16::MAX).clamp(1, RECEIVE_MAXIMUM),
        packet_bytes: stated.max_packet_size.map_or(usual.packet_bytes, |bytes| bytes as usize),
        qos_1: stated.max_qos != Some(0),
        retain: stated.retain_available != Some(0),
        keep_alive: stated.server_keep_alive,
        expiry: stated.session_expiry_interval.map(|seconds| Duration::from_secs(seconds.into())),
        ..usual
    })
}
