//! What a topic says: whether it carries measurements, and of which asset and tag.

use super::habits::Habits;
use super::rules::Rules;
use super::sparkplug::NAMESPACES;
use crate::ingest::PassedOver::{self, Command, Metadata};
use crate::ingest::text::words::{Words, among};
use crate::ingest::topic::{self, Captures, Pattern};

/// Levels that make a topic a request, wherever they stand.
const COMMAND_LEVELS: &[&str] = &["set", "get", "cmd", "cmnd", "cmds", "command", "commands"];
/// Last levels that make a topic a request or its answer.
const COMMAND_ENDINGS: &[&str] = &["request", "req", "response", "resp", "reply", "downlink"];
/// A last level `write` is a request too, unless one of these words shows it to be a rate.
const WRITTEN: &[&str] = &["disk", "diskio", "bytes", "storage"];
/// Last levels of topics about the device itself.
#[rustfmt::skip]
const METADATA_ENDINGS: &[&str] = &[
    "config", "configuration", "settings", "meta", "metadata", "availability", "online", "lwt",
    "connected", "announce", "debug", "log", "logs", "info", "heartbeat",
];
/// The same, as the last word of a last level such as `TagConfiguration`.
const METADATA_WORDS: &[&str] = &["config", "configuration", "metadata", "schema"];
/// Last levels that name a kind of traffic and no machine, so that many devices may share them.
#[rustfmt::skip]
const SHARED_ENDINGS: &[&str] = &[
    "data", "telemetry", "events", "event", "sensors", "readings", "measurements", "metrics",
    "values", "messages", "json", "up", "uplink", "upload", "devices", "machines", "all",
];

/// Words that show the second of two levels to be a tag.
#[rustfmt::skip]
pub(super) const QUANTITIES: &[&str] = &[
    "temperature", "temp", "humidity", "pressure", "vibration", "flow", "level", "speed", "rpm",
    "current", "amps", "voltage", "power", "energy", "torque", "load", "weight", "position",
    "frequency", "count", "state",
];

/// Vendors' topics that carry no measurements.
const PASSED_OVER: &[(&str, PassedOver)] = &[
    ("zigbee2mqtt/bridge/#", Metadata),
    ("tasmota/discovery/#", Metadata),
    ("esphome/discover/#", Metadata),
    ("tele/+/INFO1", Metadata),
    ("tele/+/INFO2", Metadata),
    ("tele/+/INFO3", Metadata),
    ("stat/+/RESULT", Command),
    ("stat/+/STATUS", Metadata),
    ("stat/+/LOGGING", Metadata),
    ("+/rpc", Command),
    ("ie/d/+/+/+/+/dp/w/#", Command),
    ("ie/c/#", Command),
    ("ie/s/#", Metadata),
    ("+/json/metadata/#", Metadata),
    ("opcua/+/status/#", Metadata),
    ("opcua/+/connection/#", Metadata),
    ("opcua/+/application/#", Metadata),
    ("opcua/+/endpoints/#", Metadata),
    ("v1/devices/me/attributes/#", Metadata),
    ("v1/devices/me/rpc/#", Command),
    ("v1/gateway/attributes/#", Metadata),
    ("v1/gateway/connect", Metadata),
    ("v1/gateway/disconnect", Metadata),
    ("v1/gateway/rpc", Command),
    ("v3/+/devices/+/down/#", Command),
    ("v3/+/devices/+/join", Metadata),
    ("v3/+/devices/+/service/#", Metadata),
    ("v3/+/devices/+/location/#", Metadata),
    ("+/gateway/+/event/#", Metadata),
    ("+/gateway/+/state/conn", Metadata),
    ("iotgateway/write", Command),
    ("rtl_433/+/states", Metadata),
    ("{asset...}/Json/Rx/Data", Command),
    ("{asset...}/Rx/Methods/Req/+", Command),
    ("{asset...}/Tx/Methods/Res/+", Command),
    ("{asset...}/TcIotCommunicator/Desc", Metadata),
    ("Advantech/+/ctl/#", Command),
    ("devices/+/messages/devicebound/#", Command),
];

/// Where vendors' topics name the asset and the tag. The first that matches applies.
const LAYOUTS: &[(&str, Dialect)] = &[
    ("$sparkplug/certificates/#", Dialect::Sparkplug),
    ("ie/m/#", Dialect::SiemensDictionary),
    ("ie/d/+/+/+/{asset}/dp/r/{asset}/#", Dialect::Siemens),
    ("iotgateway/#", Dialect::Kepware),
    ("v1/gateway/telemetry", Dialect::AssetsAsKeys),
    ("v3/+/devices/{asset}/up", Dialect::Plain),
    ("application/+/device/{asset}/event/up", Dialect::Plain),
    ("application/+/device/+/event/+", Dialect::Silent),
    ("rtl_433/+/devices/{asset...}/{tag}", Dialect::Radio),
    ("rtl_433/#", Dialect::Radio),
    ("tele/{asset}/SENSOR", Dialect::Parts),
    ("tele/{asset}/STATE", Dialect::Parts),
    ("stat/{asset}/STATUS8", Dialect::Parts),
    ("stat/{asset}/STATUS10", Dialect::Parts),
    ("shellies/{asset}/{tag...}", Dialect::Plain),
    ("{asset...}/events/rpc", Dialect::Changes),
    ("homie/5/{asset}/{tag...}", Dialect::Plain),
    ("homie/{asset}/{tag...}", Dialect::Plain),
    ("{asset...}/text_sensor/{tag}/state", Dialect::Silent),
    ("{asset...}/sensor/{tag}/state", Dialect::Plain),
    ("{asset...}/binary_sensor/{tag}/state", Dialect::Changes),
    ("{asset...}/switch/{tag}/state", Dialect::Changes),
    ("{asset...}/number/{tag}/state", Dialect::Changes),
    ("{asset}/fan/{tag...}/state", Dialect::Changes),
    ("{asset}/cover/{tag...}/state", Dialect::Changes),
    ("{asset}/valve/{tag...}/state", Dialect::Changes),
    ("{asset}/climate/{tag...}/state", Dialect::Changes),
];

/// What is peculiar to a topic's payloads.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    Plain,
    /// Several topics feed the asset.
    Parts,
    /// Only changes are sent.
    Changes,
    /// A vendor's other events, which hold no measurements.
    Silent,
    /// ThingsBoard's gateway: each key at the top is an asset.
    AssetsAsKeys,
    /// rtl_433, which mixes the radio's figures with the sensor's.
    Radio,
    /// Kepware's default topic, where keys are `channel.device.tag`.
    Kepware,
    Siemens,
    SiemensDictionary,
    Sparkplug,
}

/// All that follows from a topic alone.
#[derive(Debug)]
pub(super) struct Route {
    pub passed_over: Option<PassedOver>,
    pub dialect: Dialect,
    /// The asset of a payload with several values, and what their tags start with.
    pub record: Captures,
    /// The asset and tag of a payload with one value that has no name.
    pub scalar: Captures,
    /// Whether the topic looks like one that several devices share.
    pub is_shared: bool,
    /// Whether it reads like `plant/pump` and not like `pump/temperature`.
    pub is_machine: bool,
    /// The mapping that applies.
    pub mapping: Option<usize>,
    /// Whether that mapping names the asset, which then stands.
    pub is_mapped: bool,
    pub habits: Habits,
}

pub(super) struct Router {
    layouts: Vec<(Pattern, Dialect)>,
    passed_over: Vec<(Pattern, PassedOver)>,
    own_filter: String,
}

impl Router {
    pub fn new(own_prefix: &str) -> Self {
        fn parse<T: Copy>(table: &[(&str, T)]) -> Vec<(Pattern, T)> {
            let pattern = |text| Pattern::parse(text).expect("it is well formed");
            table.iter().map(|&(text, meaning)| (pattern(text), meaning)).collect()
        }
        let filters = NAMESPACES.map(|namespace| format!("{namespace}#"));
        let sparkplug = filters.each_ref().map(|filter| (filter.as_str(), Dialect::Sparkplug));
        Self {
            layouts: parse(&[&sparkplug[..], LAYOUTS].concat()),
            passed_over: parse(PASSED_OVER),
            own_filter: format!("{own_prefix}/#"),
        }
    }

    pub fn route(&self, topic: &str, rules: &Rules) -> Route {
        let known = self
            .layouts
            .iter()
            .find_map(|(layout, dialect)| Some((layout.capture(topic)?, *dialect)));
        let (mut record, dialect) =
            known.or_else(|| by_marker(topic)).unwrap_or((Captures::default(), Dialect::Plain));
        let mapped = rules
            .mappings
            .iter()
            .enumerate()
            .find_map(|(at, m)| Some((at, m.pattern.capture(topic)?)));
        let (mapping, captures) =
            mapped.map_or((None, Captures::default()), |(at, names)| (Some(at), names));
        let is_mapped = !captures.asset.is_empty();
        if is_mapped || !captures.tag.is_empty() {
            record = captures;
        }

        let path = topic.trim_matches('/');
        let named = path.strip_suffix("/value").filter(|rest| rest.contains('/')).unwrap_or(path);
        let (parent, last) = named.rsplit_once('/').unwrap_or((named, "value"));
        let or =
            |name: &str, fallback: &str| if name.is_empty() { fallback } else { name }.to_owned();
        let scalar = Captures { asset: or(&record.asset, parent), tag: or(&record.tag, last) };
        let is_shared =
            record.asset.is_empty() && (!path.contains('/') || among(last, SHARED_ENDINGS));
        let is_machine = record == Captures::default()
            && path.matches('/').count() == 1
            && !Words::of(last).has(QUANTITIES);
        record.asset = or(&record.asset, if record.tag.is_empty() { path } else { parent });

        // A mapping that spells out a level, or a whole topic, wants what is there.
        let spelled_out =
            |level: &str| mapping.is_some_and(|at| rules.mappings[at].pattern.has_literal(level));
        let passed_over = if topic::matches(&self.own_filter, topic) {
            Some(PassedOver::OwnOutput)
        } else if rules.excluded_topics.iter().any(|filter| topic::matches(filter, topic)) {
            Some(PassedOver::Excluded)
        } else if matches!(dialect, Dialect::Sparkplug | Dialect::SiemensDictionary) {
            None
        } else {
            let vendors =
                self.passed_over.iter().find(|(pattern, _)| pattern.capture(topic).is_some());
            let by_vendor =
                vendors.map(|&(_, why)| why).or((dialect == Dialect::Silent).then_some(Metadata));
            by_level(path, spelled_out).or(by_vendor.filter(|_| !is_mapped))
        };
        Route {
            passed_over,
            dialect,
            record,
            scalar,
            is_shared,
            is_machine,
            mapping,
            is_mapped,
            habits: Habits::default(),
        }
    }
}

/// Layouts that a level's own spelling gives away.
fn by_marker(topic: &str) -> Option<(Captures, Dialect)> {
    let names = |asset: &str, tag: &str| Captures { asset: asset.into(), tag: tag.into() };
    // United Manufacturing Hub: the asset's path ends at the schema, which starts with `_`.
    if let Some((asset, rest)) = topic.split_once("/_").filter(|_| topic.starts_with("umh/")) {
        let (schema, group) = rest.split_once('/').unwrap_or((rest, ""));
        let silent = among(schema, &["analytics", "local"]);
        return Some((names(asset, group), if silent { Dialect::Silent } else { Dialect::Plain }));
    }
    // Shelly's later devices: a component such as `switch:0`, or one about the device itself.
    if let Some((asset, component)) = topic.rsplit_once("/status/")
        && (component.contains(':') || asset.starts_with("shelly"))
    {
        let dialect = if component.contains(':') { Dialect::Changes } else { Dialect::Silent };
        return Some((names(asset, component), dialect));
    }
    // Tasmota's answers: relays, and reports on the device itself.
    let (asset, report) = topic.strip_prefix("stat/")?.split_once('/')?;
    let dialect = if report.starts_with("STATUS") { Dialect::Silent } else { Dialect::Changes };
    Some((names(asset, report), dialect))
}

fn by_level(path: &str, spelled_out: impl Fn(&str) -> bool) -> Option<PassedOver> {
    let mut levels = path.rsplit('/').enumerate().filter(|(_, level)| !spelled_out(level));
    levels.find_map(|(from_end, level)| {
        let is_last = from_end == 0 && level.len() < path.len();
        let writes = || among(level, &["write"]) && !Words::of(path).has(WRITTEN);
        if among(level, COMMAND_LEVELS) || is_last && (among(level, COMMAND_ENDINGS) || writes()) {
            Some(Command)
        } else {
            let describes =
                || among(level, METADATA_ENDINGS) || Words::of(level).ends_in(METADATA_WORDS);
            (level.starts_with('$') || is_last && describes()).then_some(Metadata)
        }
    })
}
