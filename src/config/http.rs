//! Where the page and the metrics are served.

use std::net::{Ipv4Addr, SocketAddr};

use serde::Deserialize;

/// The `[http]` table.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Http {
    /// The address to listen on.
    pub listen: SocketAddr,
}

impl Default for Http {
    fn default() -> Self {
        Self { listen: (Ipv4Addr::LOCALHOST, 8383).into() }
    }
}
