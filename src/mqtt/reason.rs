//! A broker's reason codes, in words that name the cause and the cure.

use std::fmt;

/// The most that is kept of a broker's own words.
const REMARK_CHARS: usize = 200;

const ACCESS: &str = "check its access rules";
const OWN_LOG: &str = "its log may say why";
const RATE: &str = "raise its limit, publish no scores, or split the plant among instances";
const ELSEWHERE: &str = "check `broker.url`";

/// The codes of MQTT 5 that a broker may send as a refusal, each with its cause and its cure.
#[rustfmt::skip]
const MEANINGS: &[(u8, &str, &str)] = &[
    (0x80, "no cause given", "check its access rules and its log"),
    (0x81, "a malformed packet", "try `broker.protocol = \"3.1.1\"`"),
    (0x82, "a protocol error", "try `broker.protocol = \"3.1.1\"`"),
    (0x83, "a rule of its own", OWN_LOG),
    (0x85, "the client id is not valid", "set a shorter or plainer `instance`"),
    (0x87, "not authorized", ACCESS),
    (0x88, "it is unavailable", OWN_LOG),
    (0x89, "it is busy", OWN_LOG),
    (0x8a, "this client is banned", "have its administrator lift the ban"),
    (0x8b, "it is shutting down", "wait for it to return"),
    (0x8c, "it wants another way of logging in", "let it take a password or a certificate"),
    (0x8d, "it heard nothing for too long", "check the network, or raise `broker.keep_alive`"),
    (0x8f, "the topic filter is not valid there", "check `broker.topics` against its limits"),
    (0x90, "the topic is not valid there", "check `output.prefix` and its limits on topics"),
    (0x93, "too many messages in flight", "raise its limit"),
    (0x95, "the message is too large", "raise its limit on the size of messages"),
    (0x96, "too many messages a second", RATE),
    (0x97, "a quota is used up", RATE),
    (0x98, "an administrator's action", OWN_LOG),
    (0x99, "the payload's format is not valid there", "let it take JSON"),
    (0x9a, "it keeps no retained messages", "let it retain them"),
    (0x9b, "it takes no messages at QoS 1", "let it take them"),
    (0x9c, "another server is to be used", ELSEWHERE),
    (0x9d, "the server has moved", ELSEWHERE),
    (0x9e, "it has no shared subscriptions", "take `$share/` out of `broker.topics`"),
    (0x9f, "too many connections a second", "raise its limit"),
    (0xa0, "the connection has lasted as long as it allows", "nothing needs doing"),
    (0xa2, "it allows no wildcards", "name each topic in `broker.topics`"),
];

/// The codes of a DISCONNECT that one message can cause (MQTT 5, section 3.14.2.1): those that give
/// no cause, and those about a packet's form, access, topic, size, format, retain flag or QoS.
const ABOUT_A_MESSAGE: &[u8] = &[0x80, 0x81, 0x82, 0x83, 0x87, 0x90, 0x95, 0x99, 0x9a, 0x9b];

/// Why a broker refused something. It displays as the cause and the cure.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reason {
    code: u8,
    /// What the broker adds in its own words.
    remark: Option<String>,
}

impl Reason {
    /// Codes from this one on are refusals.
    pub(super) const FAILURE: u8 = 0x80;
    pub(super) const BAD_CLIENT_ID: u8 = 0x85;
    pub(super) const UNAVAILABLE: u8 = 0x88;
    pub(super) const TAKEN_OVER: u8 = 0x8e;
    pub(super) const BAD_TOPIC: u8 = 0x90;
    pub(super) const TOO_LARGE: u8 = 0x95;

    pub(super) fn new(code: u8, remark: Option<&[u8]>) -> Self {
        let shorten = |text| String::from_utf8_lossy(text).chars().take(REMARK_CHARS).collect();
        Self { code, remark: remark.map(shorten) }
    }

    /// Whether it can concern one message, and not the broker's load or the connection.
    pub(super) fn may_be_for_a_message(&self) -> bool {
        ABOUT_A_MESSAGE.contains(&self.code)
    }

    /// Whether a message was refused for the form of its topic.
    pub fn is_bad_topic(&self) -> bool {
        self.code == Self::BAD_TOPIC
    }

    /// Whether a message was refused for its size.
    pub fn is_too_large(&self) -> bool {
        self.code == Self::TOO_LARGE
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let meaning = MEANINGS.iter().find(|(code, ..)| *code == self.code);
        match meaning {
            Some((_, cause, _)) => f.write_str(cause)?,
            None => write!(f, "reason code {:#04x}", self.code)?,
        }
        if let Some(remark) = &self.remark {
            write!(f, ", {remark:?}")?;
        }
        write!(f, "; {}", meaning.map_or(OWN_LOG, |(.., cure)| cure))
    }
}
