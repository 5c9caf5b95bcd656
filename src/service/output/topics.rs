//! The service's own topics, which all read `<prefix>/<kind>/<asset or instance>`.

use crate::mqtt::topic;

/// What a topic of the service carries.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A flagged reading.
    Anomaly,
    /// Any reading's score.
    Score,
    /// An asset's alarms.
    Alarm,
    /// An operator's command.
    Command,
    /// The answer to a command.
    Reply,
    /// Whether an instance is online.
    Status,
    /// The assets of an instance that fell silent together.
    Outage,
    /// What an instance sends itself to measure its lag.
    Probe,
}

impl Kind {
    fn level(self) -> &'static str {
        match self {
            Self::Anomaly => "/anomaly/",
            Self::Score => "/score/",
            Self::Alarm => "/alarm/",
            Self::Command => "/command/",
            Self::Reply => "/reply/",
            Self::Status => "/status/",
            Self::Outage => "/outage/",
            Self::Probe => "/probe/",
        }
    }

    /// Hands `write` the parts of the topic for an asset or instance.
    pub(in crate::service) fn spell(self, prefix: &str, name: &str, write: impl FnMut(&str)) {
        [prefix, self.level(), &topic::escape(name)].into_iter().for_each(write);
    }

    /// The topic for an asset or instance.
    pub fn topic(self, prefix: &str, name: &str) -> String {
        let mut topic = String::new();
        self.spell(prefix, name, |part| topic.push_str(part));
        topic
    }

    /// The rest of `topic`, if that is of this kind.
    pub(in crate::service) fn strip<'a>(self, prefix: &str, topic: &'a str) -> Option<&'a str> {
        topic.strip_prefix(prefix)?.strip_prefix(self.level())
    }
}
