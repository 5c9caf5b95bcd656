//! The topics of Sparkplug B: `spBv1.0/group/verb/node/device`.

use crate::ingest::PassedOver;

/// How the topics start: as they are sent, and as RabbitMQ delivers them, with a slash for the dot.
pub const NAMESPACES: [&str; 2] = ["spBv1.0/", "spBv1/0/"];

/// What follows the namespace, if the topic is one of Sparkplug's.
pub fn strip_namespace(topic: &str) -> Option<&str> {
    NAMESPACES.iter().find_map(|namespace| topic.strip_prefix(namespace))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Verb {
    Birth,
    Data,
    Death,
}

/// What a topic says.
#[derive(Clone, Copy)]
pub(super) struct Address<'a> {
    pub group: &'a str,
    pub verb: Verb,
    pub node: &'a str,
    /// Empty for the node itself.
    pub device: &'a str,
    /// Whether it is a broker's copy of a birth, which is no part of the node's own traffic.
    pub is_copy: bool,
}

impl<'a> Address<'a> {
    pub fn of(topic: &'a str) -> Result<Self, PassedOver> {
        let copied = topic.strip_prefix("$sparkplug/certificates/");
        let rest = strip_namespace(copied.unwrap_or(topic)).ok_or(PassedOver::Metadata)?;
        let mut levels = rest.splitn(4, '/');
        let (Some(group), Some(verb), Some(node)) = (levels.next(), levels.next(), levels.next())
        else {
            return Err(PassedOver::Metadata);
        };
        let verb = match verb {
            "NBIRTH" | "DBIRTH" => Verb::Birth,
            "NDATA" | "DDATA" => Verb::Data,
            "NDEATH" | "DDEATH" => Verb::Death,
            "NCMD" | "DCMD" => return Err(PassedOver::Command),
            _ => return Err(PassedOver::Metadata),
        };
        let device = levels.next().unwrap_or_default();
        Ok(Self { group, verb, node, device, is_copy: copied.is_some() })
    }
}
