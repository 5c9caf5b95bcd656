//! RabbitMQ with its defaults, which turn each `.` in a topic into `/`.

use std::fs;
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use super::{PUMP, SCORING, SETTLED, settle};
use crate::ingest::sparkplug::{BIRTH, declared, payload};
use crate::support::plant::{FAULT, reading};
use crate::support::{Plant, Process, Service, eventually, free_port, isowatch, stdout_of};

/// A broker of its own on loopback. `RABBITMQ_SERVER` names another than Debian's.
struct RabbitMq {
    port: u16,
    server: Process,
    _mapper: Process,
    _folder: TempDir,
}

impl RabbitMq {
    fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let [port, mapper_port, cluster_port] = [(); 3].map(|()| free_port());
        let config = format!(
            "listeners.tcp = none\nmqtt.listeners.tcp.1 = 127.0.0.1:{port}\n\
             distribution.listener.interface = 127.0.0.1\n"
        );
        fs::write(folder.path().join("rabbitmq.conf"), config).unwrap();
        fs::write(folder.path().join("plugins"), "[rabbitmq_mqtt].").unwrap();
        // Erlang would start a port mapper that outlives the test.
        let mut mapper = Command::new("epmd");
        mapper.args(["-address", "127.0.0.1", "-port", &mapper_port.to_string()]);
        let mapper = Process::spawn(&mut mapper);
        let program = std::env::var_os("RABBITMQ_SERVER").map(PathBuf::from);
        let mut server =
            Command::new(program.unwrap_or("/usr/lib/rabbitmq/bin/rabbitmq-server".into()));
        for (name, file) in [
            ("HOME", ""),
            ("RABBITMQ_CONFIG_FILE", "rabbitmq.conf"),
            ("RABBITMQ_ENABLED_PLUGINS_FILE", "plugins"),
            ("RABBITMQ_MNESIA_BASE", "data"),
            ("RABBITMQ_LOG_BASE", "log"),
        ] {
            server.env(name, folder.path().join(file));
        }
        server.env("ERL_EPMD_PORT", mapper_port.to_string());
        server.env("ERL_EPMD_ADDRESS", "127.0.0.1");
        server.env("RABBITMQ_DIST_PORT", cluster_port.to_string());
        server.env("RABBITMQ_NODENAME", "test@localhost");
        let server = Process::spawn(&mut server);
        let listens = || TcpStream::connect(("127.0.0.1", port)).is_ok();
        assert!((0..3).any(|_| eventually(listens)), "{}", server.log());
        Self { port, server, _mapper: mapper, _folder: folder }
    }
}

impl Drop for RabbitMq {
    /// Its start script passes this signal on to Erlang, which killing the script would leave running.
    fn drop(&mut self) {
        if !self.server.has_ended() {
            self.server.end_by("TERM");
        }
    }
}

#[test]
#[ignore = "needs RabbitMQ"]
fn alarms_sparkplug_and_commands_to_a_name_with_a_dot_work() {
    let broker = RabbitMq::start();
    let url = format!("mqtt://127.0.0.1:{}", broker.port);
    let plant = Plant::connect(broker.port);
    let service = Service::start(&url, &[&SCORING[..], &["--topic", "spBv1.0/#"]].concat());
    settle(&plant);
    plant.feed(PUMP, SETTLED..SETTLED + 30, FAULT);
    plant.await_alarm(PUMP, true);

    plant.publish(BIRTH, payload(0, &[declared("amps", 1, 3.0)]), false);
    let mut named = reading(0, 0.0);
    named["device_id"] = "kiln.2".into();
    plant.publish("plant/data", named.to_string(), false);
    service.await_metric("assets{", 3);
    for asset in ["g/n/d", "plant/data/kiln.2"] {
        let answer = stdout_of(isowatch().args(["command", asset, "forget", "--broker", &url]));
        assert_eq!(answer, format!("{asset}: forget done\n"));
    }
    assert_eq!(service.metric("messages_rejected_total"), 0.0);
}
