//! A command that users can paste to publish a message.

use crate::config::Broker;

/// A `mosquitto_pub` command line for this broker. It names no secret.
pub fn publish_example(broker: &Broker, topic: &str, payload: &str) -> String {
    let quote = |text: &str| format!("'{}'", text.replace('\'', r"'\''"));
    let address = broker.address();
    let mut line = format!("mosquitto_pub -h {} -p {}", address.host, address.port);
    if broker.username.is_some() {
        line.push_str(" -u USER -P PASSWORD");
    }
    if address.tls {
        line.push_str(" --cafile CA_FILE");
    }
    format!("{line} -t {} -m {}", quote(topic), quote(payload))
}
