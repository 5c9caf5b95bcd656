//! Where the page and the metrics are served.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use serde::Deserialize;

use super::Secret;

/// The `[http]` table.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Http {
    /// The address to listen on.
    pub listen: SocketAddr,
    /// The token for the page and the API, for setting through the environment. Beyond loopback they
    /// are off without one. At least 16 characters.
    pub token: Option<Secret>,
    /// A file that holds the token; it wins over `token`.
    pub token_file: Option<PathBuf>,
}

impl Default for Http {
    fn default() -> Self {
        Self { listen: (Ipv4Addr::LOCALHOST, 8383).into(), token: None, token_file: None }
    }
}
