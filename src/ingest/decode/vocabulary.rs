//! What vendors' keys mean. Names are compared in lower case, with their words run together.

use foldhash::HashMap;

use super::rules::Wildcards;
use crate::ingest::Settings;
use crate::ingest::text::number;
use crate::ingest::text::words::{self, Words};

/// Keys whose meaning is remembered. A plant has a few thousand.
const REMEMBERED: usize = 50_000;
/// In bytes. Longer keys are rare, and not remembered.
const LONGEST_REMEMBERED: usize = 128;

/// The time of measurement, the nearest to the sensor first.
#[rustfmt::skip]
const TIMES: &[&str] = &[
    "sourcetimestamp", "sourcetime", "devicetimestamp", "measuredat", "sampletime", "timestamp",
    "timestampms", "timestamputc", "timestampus", "timestampns", "ts", "tsms", "time", "timems",
    "timeutc", "datetime", "unixtime", "epoch", "epochms", "utc", "tst", "zeitstempel", "eventtime",
    "lastseen", "lastupdated", "date", "servertimestamp", "receivedat", "createdat", "publishedat",
    "millis",
];
/// What tells one sender from another, the most readable first.
#[rustfmt::skip]
const DEVICES: &[&str] = &[
    "asset", "assetname", "assetid", "machine", "machinename", "machineid", "equipment",
    "equipmentid", "devicename", "deviceid", "device", "devid", "station", "stationid", "node",
    "nodename", "datasetwritername", "datasetwriterid", "serialnumber", "serialno", "serial", "sn",
    "deveui", "imei", "mac", "macaddress", "clientid", "unitid", "slaveid",
];
/// What names a value, or failing that its sender.
#[rustfmt::skip]
const NAMES: &[&str] = &[
    "tag", "tagname", "displayname", "metric", "variable", "parameter", "signal", "point", "key",
    "name", "sensorname", "sensor", "measurement", "sensorid", "tagid", "nodeid", "id",
];
/// Where a payload's measurements are, to the exclusion of all else in it.
#[rustfmt::skip]
const ENVELOPES: &[&str] = &[
    "values", "vals", "records", "metrics", "messages", "payload", "params", "uplinkmessage",
    "decodedpayload", "object", "statussns", "reported",
];
/// Keys that hold measurements and add nothing to their names.
const WRAPPERS: &[&str] = &[
    "data",
    "d",
    "body",
    "readings",
    "measurements",
    "telemetry",
    "sensors",
    "samples",
    "items",
    "rows",
];
/// What describes a value, where it stands beside one.
#[rustfmt::skip]
const ATTRIBUTES: &[&str] = &[
    "min", "max", "minimum", "maximum", "low", "high", "lowlimit", "highlimit", "englow", "enghigh",
    "scale", "precision", "decimals", "qx", "sourcepicoseconds", "serverpicoseconds", "dimensions",
];
/// Words that make a key housekeeping wherever they stand in it.
#[rustfmt::skip]
const HOUSEKEEPING_WORDS: &[&str] = &[
    "rssi", "snr", "lqi", "rsrp", "rsrq", "uptime", "heap", "firmware", "fw", "version", "wifi",
    "mqtt", "ssid", "bssid", "crc", "checksum",
];
const HOUSEKEEPING_ENDINGS: &[&str] =
    &["ver", "rev", "revision", "ip", "addr", "address", "type", "unit", "units", "ts"];
#[rustfmt::skip]
const HOUSEKEEPING: &[&str] = &[
    "linkquality", "signalstrength", "msgcount", "messagecount", "msgno", "messagenumber",
    "packetcount", "packetnumber", "framecounter", "bootcount", "restartcount", "resetreason",
    "reconnects", "freemem", "freememory", "ramfree", "loadavg", "sleep", "sleepmode", "berry",
    "fcnt", "fport", "rseq", "bdseq", "cid", "pid", "eventno", "timer1counter", "datecode",
    "datatype", "channel", "port", "qos", "retain", "index", "model", "protocol", "schema", "sw",
    "hw", "build", "batch", "batchno", "batchnumber", "lot", "lotno", "lotnumber", "orderno",
    "ordernumber", "workorder", "partno", "partnumber", "metas", "update", "updateavailable",
    "config", "settings", "sys", "cloud", "ble", "eth", "byminute", "elapsed", "interval", "uom",
    "description",
];
/// Verdicts that came with the data, which must not reach a detector.
const VERDICTS: &[&str] = &["label", "anomaly", "isanomaly", "changepoint"];
/// A LoRaWAN network's own figures.
const RADIO: &[&str] = &["rxinfo", "txinfo", "rxmetadata", "frmpayload"];
/// What rtl_433 adds of its receiver, under names that elsewhere are measurements.
pub(super) const RECEIVER: &[&str] = &["freq", "freq1", "freq2", "noise", "mod", "mic", "subtype"];

/// What a key is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// A measurement, or a group of them.
    Plain,
    /// The time; of several, the lowest rank wins.
    Time(u8),
    /// `t`: a time if it looks like one, and else a temperature.
    TimeOrPlain,
    /// Some other moment if it looks like one, and else a measurement such as a cycle time.
    MomentOrPlain,
    /// The value of an object that is one sample.
    Value,
    /// The same, unless measurements stand beside it: `v` is also volts.
    ValueOrPlain,
    Device(u8),
    Name {
        rank: u8,
        is_id: bool,
    },
    Quality(Quality),
    Attribute,
    Envelope,
    Wrapper,
    /// Telegraf's measurements.
    Fields,
    /// Neuron's tags that could not be read.
    Errors,
    /// Telegraf's labels where there are fields, and else a wrapper.
    Labels,
    /// Holds no measurements, but perhaps the time and the sender.
    About,
    /// Says what kind of message it is.
    Kind,
    /// Shows a LoRaWAN uplink.
    Radio,
    /// IO-Link process data, packed in hexadecimal.
    Packed,
    Housekeeping,
}

/// Whose convention a quality follows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Quality {
    /// OPC DA and Sparkplug: 192 is good.
    Classic,
    /// `q`: the same, or reactive power.
    ClassicOrPlain,
    /// Siemens: 2 and 3 are good.
    Siemens,
    /// OPC UA: the top two bits are clear when it is good.
    Code,
    /// The same beside a value, and elsewhere a machine's status.
    Status,
    /// ifm: 200 is good.
    Http,
    /// Any but 0 is bad.
    Error,
}

pub(super) struct Vocabulary {
    known: HashMap<Box<str>, Role>,
    kept: Wildcards,
    texts: Wildcards,
}

impl Vocabulary {
    pub fn new(settings: &Settings) -> Self {
        Self {
            known: HashMap::default(),
            kept: Wildcards::new(settings.keep_tags.iter().chain(&settings.text_tags)),
            texts: Wildcards::new(&settings.text_tags),
        }
    }

    #[inline]
    pub fn role(&mut self, key: &str) -> Role {
        self.known.get(key).copied().unwrap_or_else(|| self.learn(key))
    }

    #[cold]
    fn learn(&mut self, key: &str) -> Role {
        let role = if self.kept.matches(key) { Role::Plain } else { classify(&Words::of(key)) };
        if self.known.len() == REMEMBERED {
            self.known.clear();
        }
        if key.len() <= LONGEST_REMEMBERED {
            self.known.insert(key.into(), role);
        }
        role
    }

    /// The number that a tag's text stands for.
    pub fn value(&self, tag: &str, text: &str) -> Option<f64> {
        number::scalar(text).or_else(|| number::code(text).filter(|_| self.is_text(tag)))
    }

    /// Whether this tag's text is a state, by its name or by the settings.
    pub fn is_text(&self, tag: &str) -> bool {
        words::names_state(tag) || self.texts.matches(tag)
    }

    /// Whether a tag that a topic or a gateway names in full, such as `Motor/Amps`, is a measurement.
    pub fn is_measurement(&mut self, tag: &str) -> bool {
        let last = tag.rsplit(['/', '.']).next().unwrap_or(tag);
        match self.role(last) {
            Role::Time(_) | Role::Name { is_id: true, .. } | Role::Housekeeping | Role::Packed => {
                false
            }
            Role::Device(_) => {
                !Words::of(last).is_identifier() && !last.eq_ignore_ascii_case("mac")
            }
            _ => true,
        }
    }
}

fn classify(name: &Words) -> Role {
    let rank = |list| name.rank(list).map(|rank| rank as u8);
    let quality = [
        (&["quality", "valid", "isvalid", "good"][..], Quality::Classic),
        (&["q"], Quality::ClassicOrPlain),
        (&["qc"], Quality::Siemens),
        (&["statuscode"], Quality::Code),
        (&["status"], Quality::Status),
        (&["code"], Quality::Http),
        (&["error"], Quality::Error),
    ];
    let roles = [
        (&["t"][..], Role::TimeOrPlain),
        (&["value", "val"], Role::Value),
        (&["v", "reading"], Role::ValueOrPlain),
        (&["fields"], Role::Fields),
        (&["errors"], Role::Errors),
        (&["tags", "labels"], Role::Labels),
        (&["meta", "metadata", "header", "deviceinfo", "enddeviceids"], Role::About),
        (&["messagetype", "method"], Role::Kind),
        (ENVELOPES, Role::Envelope),
        (WRAPPERS, Role::Wrapper),
        (ATTRIBUTES, Role::Attribute),
        (RADIO, Role::Radio),
    ];
    let listed = rank(TIMES)
        .map(Role::Time)
        .or_else(|| rank(DEVICES).map(Role::Device))
        .or_else(|| rank(NAMES).map(|rank| Role::Name { rank, is_id: name.is_identifier() }))
        .or_else(|| {
            quality.iter().find(|(names, _)| name.is(names)).map(|&(_, q)| Role::Quality(q))
        })
        .or_else(|| roles.iter().find(|(names, _)| name.is(names)).map(|&(_, role)| role));
    if let Some(role) = listed {
        role
    } else if name.ends_in(&["pdin", "pdout"]) {
        Role::Packed
    } else if name.is_identifier()
        || name.is(HOUSEKEEPING)
        || name.is(VERDICTS)
        || name.has(HOUSEKEEPING_WORDS)
        || name.ends_in(HOUSEKEEPING_ENDINGS) && !name.has(&["per"])
    {
        Role::Housekeeping
    } else if name.has(&["time", "timestamp", "date", "at", "epoch", "last", "since"]) {
        Role::MomentOrPlain
    } else {
        Role::Plain
    }
}
