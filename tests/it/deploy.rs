//! The files under deploy/, run by the programs that they are for.

use std::fs;
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::plant::process_alarm;
use crate::support::{
    Demo, Plant, Process, Service, Webhook, eventually, failure_of, free_port, http_get, isowatch,
    repository, stdout_of, until,
};

/// Copies a file of deploy/ into `folder`, with the addresses and paths of this machine.
fn adapt(file: &str, folder: &TempDir, changes: &[(&str, &str)]) -> PathBuf {
    let mut text = fs::read_to_string(repository("deploy").join(file)).unwrap();
    for (shipped, here) in changes {
        assert!(text.contains(shipped), "{file} has no {shipped}");
        text = text.replace(shipped, here);
    }
    let path = folder.path().join(Path::new(file).file_name().unwrap());
    fs::write(&path, text).unwrap();
    path
}

/// Prometheus with the shipped configuration, scraping a port of loopback.
struct Prometheus {
    port: u16,
    _process: Process,
    _folder: TempDir,
}

impl Prometheus {
    fn scraping(target: u16) -> Self {
        Self::with(target, &[])
    }

    /// With more `changes` to its configuration.
    fn with(target: u16, changes: &[(&str, &str)]) -> Self {
        let (port, folder) = (free_port(), TempDir::new().unwrap());
        adapt("prometheus/alerts.yml", &folder, &[]);
        adapt(
            "prometheus/prometheus.yml",
            &folder,
            &[&[("isowatch:8383", &*format!("127.0.0.1:{target}"))], changes].concat(),
        );
        let mut command = Command::new("prometheus");
        command.args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"]);
        command.arg(format!("--web.listen-address=127.0.0.1:{port}")).current_dir(&folder);
        Self { port, _process: Process::spawn(&mut command), _folder: folder }
    }

    #[track_caller]
    fn await_result(&self, query: &str) {
        // A count is empty when the query is, and always short enough to come in one chunk.
        let query = &format!("count({query})");
        let path = format!("/api/v1/query?query={}", utf8_percent_encode(query, NON_ALPHANUMERIC));
        let has_result = |(_, answer): (u16, String)| {
            serde_json::from_str(&answer)
                .is_ok_and(|answer: Value| !answer["data"]["result"][0].is_null())
        };
        let found = eventually(|| http_get(self.port, &path).is_some_and(has_result));
        assert!(found, "{query} gives {:?}", http_get(self.port, &path));
    }
}

#[test]
#[ignore = "needs Prometheus"]
fn every_panel_and_rule_has_data_from_the_demo() {
    let demo = Demo::start(&mut isowatch());
    let prometheus = Prometheus::scraping(demo.http);
    let mut panels = 0;
    for file in repository("deploy/grafana/dashboards").read_dir().unwrap() {
        let dashboard: Value =
            serde_json::from_slice(&fs::read(file.unwrap().path()).unwrap()).unwrap();
        for variable in dashboard["templating"]["list"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|v| v["type"] == "query")
        {
            let arguments =
                variable["query"]["query"].as_str().unwrap().strip_prefix("label_values(").unwrap();
            let (series, label) = arguments.trim_end_matches(')').rsplit_once(", ").unwrap();
            prometheus.await_result(&format!(
                r#"label_replace({series}, "has", "it", "{label}", ".+") unless on (has) vector(1)"#
            ));
        }
        for panel in dashboard["panels"].as_array().unwrap() {
            for target in panel["targets"].as_array().unwrap() {
                let query = target["expr"].as_str().unwrap().replace("$__rate_interval", "1m");
                prometheus.await_result(
                    &query.replace("$asset", "demo/water/pump-2").replace("$instance", ".+"),
                );
            }
            panels += 1;
        }
    }
    assert!(panels > 30);
    // The rules' own tests invent their input, so they would not notice a renamed metric.
    let rules = fs::read_to_string(repository("deploy/prometheus/alerts.yml")).unwrap();
    let words = rules.split(|c: char| !c.is_alphanumeric() && c != '_');
    words
        .filter(|word| word.starts_with("isowatch_"))
        .for_each(|metric| prometheus.await_result(metric));
}

#[test]
#[ignore = "needs Prometheus and Alertmanager"]
fn a_call_reaches_alertmanagers_receiver_with_its_cause_under_any_job_name() {
    let (hook, folder) = (Webhook::start(), TempDir::new().unwrap());
    let config = json!({
        "route": { "receiver": "hook", "group_wait": "0s" },
        "receivers": [{ "name": "hook", "webhook_configs": [{ "url": hook.url }] }],
    });
    fs::write(folder.path().join("alertmanager.yml"), config.to_string()).unwrap();
    let address = format!("127.0.0.1:{}", free_port());
    let mut command = Command::new("prometheus-alertmanager");
    command.args(["--config.file=alertmanager.yml", "--storage.path=data"]).current_dir(&folder);
    command.args(["--cluster.listen-address=", "--web.listen-address", &address]);
    let _alertmanager = Process::spawn(&mut command);

    let (service, port) = Service::embedded(&["--set", r#"detection.tag=[{name="heat",max=90}]"#]);
    let plant = Plant::connect(port);
    plant.publish("plant/oven", r#"{"heat": 99, "flow": 3}"#, false);
    let changes = [
        ("#alerting", "alerting"),
        ("alertmanager:9093", &address),
        ("job_name: isowatch", "job_name: kubernetes-pods"),
        ("evaluation_interval: 15s", "evaluation_interval: 1s"),
    ];
    let prometheus = Prometheus::with(service.http, &changes);
    let alert = hook.await_post(0).json()["alerts"][0].take();
    let summary = "plant/oven has a process alarm on heat. Its page says why.";
    assert_eq!([&alert["labels"]["cause"], &alert["annotations"]["summary"]], ["heat", summary]);
    prometheus.await_result(r#"absent(ALERTS{alertname="IsowatchDown"})"#);
}

#[test]
#[ignore = "needs promtool"]
fn the_alert_rules_pass_their_cases() {
    let mut promtool = Command::new("promtool");
    promtool.args(["test", "rules"]).arg(repository("deploy/prometheus/alerts.test.yml"));
    assert!(stdout_of(&mut promtool).contains("SUCCESS"));
}

#[test]
#[ignore = "needs mosquitto and Prometheus"]
fn the_compose_stack_works_as_plain_processes_and_loses_nothing_queued() {
    let (folder, port) = (TempDir::new().unwrap(), free_port());
    let (here, url) = (format!("{}/", folder.path().display()), format!("mqtt://127.0.0.1:{port}"));
    let passwords = || {
        stdout_of(
            Command::new("sh").arg(repository("deploy/compose/passwords.sh")).args([&here, "show"]),
        )
    };
    assert_eq!(passwords(), passwords());
    let login = |user| {
        Plant::login(port, Some((user, &fs::read_to_string(format!("{here}mqtt-{user}")).unwrap())))
    };

    adapt("mosquitto/acl", &folder, &[]);
    let listener = format!("user root\nlistener {port} 127.0.0.1");
    let paths =
        ["/passwords/", "/mosquitto/config/", "/mosquitto/data/"].map(|path| (path, here.as_str()));
    let config = adapt(
        "mosquitto/mosquitto.conf",
        &folder,
        &[&paths[..], &[("listener 1883", &listener)]].concat(),
    );
    let start_broker = || {
        let broker = Process::spawn(Command::new("mosquitto").arg("-c").arg(&config));
        until("mosquitto to listen", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        broker
    };
    let mut broker = start_broker();
    let settings =
        adapt("compose/isowatch.toml", &folder, &[paths[0], ("mqtt://mosquitto:1883", &url)]);
    let mut service = Service::spawn(isowatch(), &["--config", settings.to_str().unwrap()]).ready();
    let (operator, prometheus) = (login("operator"), Prometheus::scraping(service.http));
    let (mut simulate, started) = (isowatch(), jiff::Timestamp::now());
    simulate.args(["simulate", "--broker", &url]).env("ISOWATCH_BROKER_USERNAME", "plant");
    let simulation =
        Process::spawn(simulate.env("ISOWATCH_BROKER_PASSWORD_FILE", format!("{here}mqtt-plant")));

    // The plant's past has an alarm too, which clears before anyone could answer it.
    let is_live = |alarm: &Value| {
        let since: jiff::Timestamp = alarm["since"].as_str().unwrap().parse().unwrap();
        since > started
    };
    operator
        .await_latest("alarm/demo/water/pump-2", |state| process_alarm(state).is_some_and(is_live));
    let order = json!({ "command": "acknowledge", "id": 1, "time": jiff::Timestamp::now() });
    operator.publish("isowatch/command/demo/water/pump-2", order.to_string(), false);
    operator.await_latest("reply/demo/water/pump-2", |reply| reply["ok"] == true);
    prometheus.await_result(r#"isowatch_alarm_active{asset="demo/water/pump-2"} == 1"#);
    assert_eq!(service.metric("outputs_dropped_total"), 0.0);
    assert_eq!(http_get(service.http, "/").unwrap().0, 401);
    assert!(failure_of(isowatch().args(["simulate", "--broker", &url])).contains("password"));

    drop(simulation);
    service.stop();
    login("plant").feed("plant/pump", 0..3_000, 0.0);
    assert!(broker.end_by("TERM").success());
    let _broker = start_broker();
    service.restart();
    service.await_metric("readings_total", 3_000);
}

#[test]
#[ignore = "needs docker-compose"]
fn compose_pins_its_images_and_publishes_on_loopback_only() {
    let mut compose = Command::new("docker-compose");
    compose.args(["config", "--format", "json"]).current_dir(repository(""));
    let model: Value = serde_json::from_str(&stdout_of(&mut compose)).unwrap();
    let services = model["services"].as_object().unwrap();
    assert_eq!(services.len(), 6);
    for (name, service) in services {
        let each = |key: &str| service[key].as_array().cloned().unwrap_or_default();
        let version = service["image"].as_str().map(|image| image.rsplit(':').next().unwrap());
        assert!(version.is_none_or(|version| version.split('.').count() == 3), "{name}");
        assert!(each("ports").iter().all(|port| port["host_ip"] == "127.0.0.1"), "{name}");
        assert!(each("ports").is_empty() || service["healthcheck"]["test"].is_array(), "{name}");
        for mount in each("volumes").iter().filter(|mount| mount["type"] == "bind") {
            assert!(Path::new(mount["source"].as_str().unwrap()).exists(), "{mount}");
        }
    }
}

#[test]
#[ignore = "needs systemd-analyze"]
fn the_systemd_unit_is_valid_and_hardened() {
    let folder = TempDir::new().unwrap();
    let unit = adapt(
        "systemd/isowatch.service",
        &folder,
        &[("/usr/local/bin/isowatch", env!("CARGO_BIN_EXE_isowatch"))],
    );
    let verified = Command::new("systemd-analyze").arg("verify").arg(&unit).output().unwrap();
    let complaints = String::from_utf8_lossy(&verified.stderr);
    assert!(verified.status.success() && !complaints.contains("isowatch"), "{complaints}");
    stdout_of(
        Command::new("systemd-analyze")
            .args(["security", "--offline=true", "--threshold=15"])
            .arg(&unit),
    );
}

#[test]
#[ignore = "needs kubernetes-validate"]
fn the_kubernetes_manifest_fits_the_schema() {
    let manifest = repository("deploy/kubernetes/isowatch.yaml");
    let report = stdout_of(Command::new("kubernetes-validate").arg("--strict").arg(manifest));
    assert_eq!(report.matches("passed for").count(), 3, "{report}");
}

#[test]
fn each_kubernetes_pod_has_valid_settings() {
    let manifest = fs::read_to_string(repository("deploy/kubernetes/isowatch.yaml")).unwrap();
    let variables = manifest.lines().filter_map(|line| {
        line.strip_suffix(" }")?.split_once("name: ")?.1.split_once(", value: ")
    });
    let variables: Vec<_> =
        variables.map(|(name, value)| (name, value.trim_matches('"'))).collect();
    let files: Vec<_> = manifest.split(".toml: |\n").skip(1).collect();
    assert!(manifest.contains(&format!("replicas: {}\n", files.len())) && variables.len() == 4);
    for rest in files {
        let file = tempfile::NamedTempFile::new().unwrap();
        let lines: Vec<_> = rest.lines().take_while(|line| line.starts_with("    ")).collect();
        fs::write(&file, lines.join("\n")).unwrap();
        stdout_of(
            isowatch()
                .arg("check-config")
                .arg(file.path())
                .envs(variables.clone())
                .env("ISOWATCH_INSTANCE", "isowatch-0"),
        );
    }
}
