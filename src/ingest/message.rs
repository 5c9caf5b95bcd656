//! A message, and what can become of it.

use serde::Serialize;

use crate::engine::Time;

/// An MQTT message as it was received.
#[derive(Debug, Clone, Copy)]
pub struct Message<'a> {
    /// The topic.
    pub topic: &'a str,
    /// The payload's bytes.
    pub payload: &'a [u8],
    /// Whether the broker replayed it from its store, so that its age is unknown.
    pub retain: bool,
    /// Whether the transport says that it may have been delivered before.
    pub redelivered: bool,
    /// When it arrived.
    pub arrived: Time,
}

impl<'a> Message<'a> {
    /// A live message, delivered for the first time.
    pub fn new(topic: &'a str, payload: &'a [u8], arrived: Time) -> Self {
        Self { topic, payload, retain: false, redelivered: false, arrived }
    }
}

/// One value of one tag at one time.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Sample<'a> {
    /// The asset's name.
    pub asset: &'a str,
    /// The tag's name.
    pub tag: &'a str,
    /// When it was measured, or failing that when it arrived.
    pub time: Time,
    /// The value, which is finite.
    pub value: f64,
}

/// What a protocol says of an asset's sender, apart from its values.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    /// It is there, though it may have no change to report.
    Alive,
    /// It has gone.
    Offline,
}

/// What became of a message.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Outcome {
    /// It held this many samples.
    Samples(usize),
    /// It was understood, and holds nothing to score.
    PassedOver(PassedOver),
    /// It cannot be read.
    Rejected(Rejection),
}

/// Why a message that was understood gives no samples.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, thiserror::Error)]
pub enum PassedOver {
    /// It is under isowatch's own prefix.
    #[error("isowatch's own output")]
    OwnOutput,
    /// The settings leave out its topic or all of its tags.
    #[error("left out by the settings")]
    Excluded,
    /// It asks a device to do something.
    #[error("a command or request, not a measurement")]
    Command,
    /// It describes a device or a connection.
    #[error("configuration, status or housekeeping, not a measurement")]
    Metadata,
    /// The broker replayed it, so it only seeds its tags' last values.
    #[error("retained, so of unknown age")]
    Retained,
    /// It has no payload.
    #[error("an empty payload")]
    Empty,
    /// It holds text, or values that are missing.
    #[error("no number was found: only text or missing values")]
    NoValues,
    /// Its sender says that its values are not to be believed.
    #[error(
        "its values are marked as bad: if a key such as `valid` or `quality` is a measurement \
         here, name it in `ingest.keep_tags`"
    )]
    BadQuality,
    /// Its sender stored it while offline, and says so.
    #[error("historical values, which would mix with the present ones")]
    Historical,
    /// Its sender has gone, and with it the values that were held.
    #[error("the device went offline")]
    Offline,
}

impl PassedOver {
    /// A stable name, for a metric's label.
    pub fn label(self) -> &'static str {
        match self {
            Self::OwnOutput => "own_output",
            Self::Excluded => "excluded",
            Self::Command => "command",
            Self::Metadata => "metadata",
            Self::Retained => "retained",
            Self::Empty => "empty",
            Self::NoValues => "no_values",
            Self::BadQuality => "bad_quality",
            Self::Historical => "historical",
            Self::Offline => "offline",
        }
    }
}

/// Why a message cannot be read. It displays as the cause and, where there is one, the cure.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, thiserror::Error)]
pub enum Rejection {
    /// The payload is past the size limit.
    #[error("the payload is larger than `ingest.max_payload_bytes`")]
    TooLarge,
    /// The payload is past the nesting limit.
    #[error("the payload is nested more than {} levels deep", super::settings::MAX_DEPTH)]
    TooDeep,
    /// A name is past the length limit.
    #[error("an asset's or tag's name is longer than {} bytes", super::settings::MAX_NAME_BYTES)]
    NameTooLong,
    /// An asset would have too many tags.
    #[error("too many tags in one asset: split it with a mapping, or exclude some")]
    TooManyTags,
    /// There is no room for another asset, Sparkplug node or dictionary.
    #[error("too many assets")]
    TooManyAssets,
    /// It starts as JSON and stops short.
    #[error("the JSON is cut short")]
    TruncatedJson,
    /// It starts as JSON and is not.
    #[error("the JSON is malformed")]
    MalformedJson,
    /// It starts as Influx line protocol and a later line is not.
    #[error("a line is not Influx line protocol")]
    MalformedLine,
    /// It is bytes of unknown layout.
    #[error("the payload is binary, of unknown layout")]
    Binary,
    /// It is XML, which is not read.
    #[error("the payload is XML: have its sender publish JSON")]
    Xml,
    /// It is text with several numbers, and nothing that says what they are.
    #[error(
        "the payload is text of unknown layout: have its sender publish JSON or `key=value` pairs"
    )]
    UnknownText,
    /// Two of its keys read the same, so their values cannot be told apart.
    #[error("two values have the same name: give them distinct keys, in UTF-8")]
    SameName,
    /// A LoRaWAN uplink holds only raw bytes.
    #[error("the uplink has no decoded payload: set a payload formatter in the network server")]
    Undecoded,
    /// It is on a Sparkplug topic and is no Sparkplug payload.
    #[error("the payload is not Sparkplug B")]
    MalformedSparkplug,
    /// Its metrics go by aliases that no birth has named.
    #[error(
        "no birth was seen for this Sparkplug node's session: restart it, or set \
         `ingest.sparkplug_rebirth = true` to ask it for one"
    )]
    UnknownAlias,
    /// It holds only IO-Link process data.
    #[error("the process data is packed: have the IO-Link master decode it with the sensor's IODD")]
    Packed,
    /// It lacks what its mapping points at.
    #[error("the payload has nothing where its mapping points")]
    MappingUnmatched,
}

impl Rejection {
    /// A stable name, for a metric's label.
    pub fn label(&self) -> &'static str {
        match self {
            Self::TooLarge => "too_large",
            Self::TooDeep => "too_deep",
            Self::NameTooLong => "name_too_long",
            Self::TooManyTags => "too_many_tags",
            Self::TooManyAssets => "too_many_assets",
            Self::TruncatedJson => "truncated_json",
            Self::MalformedJson => "malformed_json",
            Self::MalformedLine => "malformed_line",
            Self::Binary => "binary",
            Self::Xml => "xml",
            Self::UnknownText => "unknown_text",
            Self::SameName => "same_name",
            Self::Undecoded => "undecoded_uplink",
            Self::MalformedSparkplug => "malformed_sparkplug",
            Self::UnknownAlias => "unknown_alias",
            Self::Packed => "packed_process_data",
            Self::MappingUnmatched => "mapping_unmatched",
        }
    }
}
