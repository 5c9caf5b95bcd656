//! Transports, logins, and the messages for what goes wrong with them.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::process::Command;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;

use super::{PROTOCOLS, PUMP, SCORING, WARMUP};
use crate::support::{
    Mosquitto, Plant, Service, failure_of, free_port, http_get, isowatch, stdout_of,
};

const PASSWORD: &str = "correct-horse-7";

/// A folder with `ca.pem`, and `server` and `client` certificates and keys that it signed.
fn certificates() -> TempDir {
    let folder = TempDir::new().unwrap();
    let write = |name: String, pem: String| std::fs::write(folder.path().join(name), pem).unwrap();
    let named = |name: &str| {
        let mut params = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
        params.distinguished_name.push(DnType::CommonName, name);
        params
    };
    let mut params = named(&format!("authority {}", rand::random::<u32>()));
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    write("ca.pem".into(), authority.pem());
    for name in ["server", "client"] {
        let key = KeyPair::generate().unwrap();
        write(format!("{name}.pem"), named(name).signed_by(&key, &authority).unwrap().pem());
        write(format!("{name}.key"), key.serialize_pem());
    }
    folder
}

/// Mosquitto's lines for TLS with the certificates in `folder`.
fn tls_lines(folder: &TempDir, mutual: bool) -> String {
    let dir = folder.path().display();
    format!(
        "cafile {dir}/ca.pem\ncertfile {dir}/server.pem\nkeyfile {dir}/server.key\n\
         require_certificate {mutual}\n"
    )
}

/// A broker with a second listener of these `lines`, and that one's port.
fn with_listener(lines: &str) -> (Mosquitto, u16) {
    let port = free_port();
    (Mosquitto::with(&format!("listener {port} 127.0.0.1\n{lines}")), port)
}

fn spawn(url: &str, settings: &[String]) -> Service {
    let mut args = [&SCORING[..], &["--broker", url, "--topic", "plant/#"]].concat();
    args.extend(settings.iter().flat_map(|setting| ["--set", setting]));
    Service::spawn(isowatch(), &args)
}

fn file_setting(key: &str, folder: &TempDir, name: &str) -> String {
    format!("broker.{key}={}", folder.path().join(name).display())
}

#[test]
#[ignore = "needs mosquitto"]
fn both_versions_work_over_every_transport() {
    let folder = certificates();
    let trust = [file_setting("ca_file", &folder, "ca.pem")];
    let identity = [
        file_setting("cert_file", &folder, "client.pem"),
        file_setting("key_file", &folder, "client.key"),
    ];
    let websockets = "protocol websockets\nsocket_domain ipv4\n";
    for (scheme, lines, settings) in [
        ("mqtt", String::new(), vec![]),
        ("mqtts", tls_lines(&folder, false), trust.to_vec()),
        ("mqtts", tls_lines(&folder, true), [&trust[..], &identity].concat()),
        ("ws", websockets.to_owned(), vec![]),
        ("wss", websockets.to_owned() + &tls_lines(&folder, false), trust.to_vec()),
    ] {
        let (broker, port) = with_listener(&format!("allow_anonymous true\n{lines}"));
        for protocol in PROTOCOLS {
            let settings = [&settings[..], &[protocol.to_owned()]].concat();
            let mut service = spawn(&format!("{scheme}://127.0.0.1:{port}"), &settings).ready();
            let plant = Plant::connect(broker.port);
            plant.feed(PUMP, 0..WARMUP + 50, 0.0);
            plant.await_scores(PUMP, WARMUP..WARMUP + 50);
            service.process.await_log(&protocol.replace("broker.protocol=", "over MQTT "));
            service.stop();
        }
    }
}

#[test]
#[ignore = "needs mosquitto"]
fn certificate_problems_are_named() {
    let (ours, theirs) = (certificates(), certificates());
    let (_broker, port) =
        with_listener(&format!("allow_anonymous true\n{}", tls_lines(&ours, true)));
    let trust = |folder| vec![file_setting("ca_file", folder, "ca.pem")];
    for (host, settings, cause) in [
        ("127.0.0.1", trust(&theirs), "certificate is not trusted (it is signed by an unknown"),
        ("localhost", trust(&ours), "certificate is not trusted (certificate not valid for name"),
        ("127.0.0.1", trust(&ours), "client certificate"),
    ] {
        let service = spawn(&format!("mqtts://{host}:{port}"), &settings);
        service.process.await_log(cause);
        assert!(!service.is_ready());
    }
    let key_as_authority = [file_setting("ca_file", &ours, "client.key")];
    let service = spawn(&format!("mqtts://127.0.0.1:{port}"), &key_as_authority);
    service.process.await_log("client.key: it holds no PEM certificate");
}

#[test]
#[ignore = "needs mosquitto"]
fn a_wrong_password_is_named_and_never_shown() {
    let folder = TempDir::new().unwrap();
    let (users, secret) = (folder.path().join("users"), folder.path().join("secret"));
    stdout_of(
        Command::new("mosquitto_passwd").args(["-c", "-b"]).arg(&users).args(["watch", PASSWORD]),
    );
    let (_broker, port) = with_listener(&format!("password_file {}", users.display()));
    for protocol in PROTOCOLS {
        std::fs::write(&secret, "wrong-staple-9\n").unwrap();
        let login =
            ["broker.username=watch".into(), file_setting("password_file", &folder, "secret")];
        let settings = [&login[..], &[protocol.to_owned()]].concat();
        let mut service = spawn(&format!("mqtt://127.0.0.1:{port}"), &settings);
        service.process.await_log("refused the user name or password");
        let pages =
            ["/", "/readyz", "/metrics"].map(|path| http_get(service.http, path).unwrap().1);
        // A renewed secret is taken up without a restart.
        std::fs::write(&secret, format!("{PASSWORD}\r\n")).unwrap();
        service.await_ready();
        let shown = pages.concat() + &service.process.log();
        assert!(!shown.contains("wrong-staple") && !shown.contains(PASSWORD), "{shown}");
    }
}

#[test]
fn a_password_in_the_address_is_refused_and_not_repeated() {
    let url = format!("mqtt://watch:{PASSWORD}@127.0.0.1:{}", free_port());
    let error = failure_of(isowatch().args(["run", "--topic", "#", "--broker", &url]));
    assert!(error.contains("password_file") && !error.contains(PASSWORD), "{error}");
}

#[test]
#[ignore = "needs mosquitto"]
fn a_refused_subscription_is_named() {
    // Only this plugin refuses a subscription: an ACL file grants it, and then sends nothing.
    let plugin = std::fs::read_dir("/usr/lib").unwrap().map(|entry| entry.unwrap().path());
    let plugin = plugin.map(|dir| dir.join("mosquitto_dynamic_security.so")).find(|p| p.exists());
    let rules = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&rules, r#"{"defaultACLAccess": {"subscribe": false}}"#).unwrap();
    let (_broker, port) = with_listener(&format!(
        "allow_anonymous true\nplugin {}\nplugin_opt_config_file {}",
        plugin.expect("mosquitto's dynamic security plugin").display(),
        rules.path().display()
    ));
    for protocol in PROTOCOLS {
        let service = spawn(&format!("mqtt://127.0.0.1:{port}"), &[protocol.to_owned()]);
        service.process.await_log("refused the subscription to \"plant/#\"");
        assert!(!service.is_ready());
    }
}

#[test]
fn a_broker_that_knows_only_3_1_1_is_spoken_to_in_that() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let _service = spawn(&format!("mqtt://{}", listener.local_addr().unwrap()), &[]);
    let levels = listener.incoming().take(2).map(|client| {
        let (mut client, mut connect) = (client.unwrap(), [0; 1_024]);
        let length = client.read(&mut connect).unwrap();
        client.write_all(&[0x20, 2, 0, 1]).unwrap();
        connect[..length].windows(5).find(|bytes| bytes.starts_with(b"MQTT")).unwrap()[4]
    });
    assert_eq!(levels.collect::<Vec<_>>(), [5, 4]);
}

#[test]
fn a_broker_needs_a_topic() {
    let url = format!("mqtt://127.0.0.1:{}", free_port());
    assert!(failure_of(isowatch().args(["run", "--broker", &url])).contains("--topic"));
}
