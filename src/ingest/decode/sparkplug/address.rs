//! The topics of Sparkplug B: `spBv1.0/group/verb/node/device`.

use crate::ingest::PassedOver;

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
        let topic = copied.unwrap_or(topic);
        let namespace = if topic.starts_with("spBv1/0/") { 2 } else { 1 };
        let mut levels = topic.splitn(namespace + 4, '/').skip(namespace);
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
