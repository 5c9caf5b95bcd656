//! Certificates as the manual mosquitto-tls(7) makes them, and others that the web's rules refuse.

use std::process::Command;

use tempfile::TempDir;

use crate::support::{Mosquitto, Process, failure_of, free_port, isowatch, stdout_of};

struct Folder(TempDir);

impl Folder {
    /// With the authorities `ca` and `impostor`, which have one name, and a `client`.
    fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        for name in ["ca", "impostor"] {
            folder.self_signed(name, "authority");
        }
        folder.signed("client", "watch", "ca", "-days 9");
        std::fs::write(folder.path("v3"), "basicConstraints=CA:FALSE").unwrap();
        std::fs::write(folder.path("elsewhere"), "subjectAltName=DNS:elsewhere").unwrap();
        folder
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    fn openssl(&self, words: String) {
        stdout_of(Command::new("openssl").current_dir(&self.0).args(words.split(' ')));
    }

    fn self_signed(&self, name: &str, subject: &str) {
        self.openssl(format!(
            "req -new -x509 -days 9 -extensions v3_ca -nodes -subj /CN={subject} -keyout {name}.key -out {name}.crt"
        ));
    }

    fn signed(&self, name: &str, subject: &str, by: &str, flags: &str) {
        self.openssl(format!(
            "req -new -nodes -subj /O=Works/CN={subject} -keyout {name}.key -out {name}.csr"
        ));
        self.openssl(format!(
            "x509 -req -in {name}.csr -CA {by}.crt -CAkey {by}.key -CAcreateserial -out {name}.crt {flags}"
        ));
    }

    /// A broker that shows the certificate `name` and wants one of `ca`, and a command for it.
    fn rig(&self, name: &str, trusted: &str) -> (Mosquitto, Command) {
        let (port, own, ca) = (free_port(), self.path(name), self.path("ca.crt"));
        let broker = Mosquitto::with(&format!(
            "listener {port} 127.0.0.1\nallow_anonymous true\nrequire_certificate true\n\
             cafile {ca}\ncertfile {own}.crt\nkeyfile {own}.key"
        ));
        (broker, self.discover(port, trusted))
    }

    fn discover(&self, port: u16, trusted: &str) -> Command {
        let mut command = isowatch();
        command.args([
            "discover",
            "--for",
            "1ms",
            "--broker",
            &format!("mqtts://127.0.0.1:{port}"),
        ]);
        for (key, file) in [("ca", trusted), ("cert", "client.crt"), ("key", "client.key")] {
            command.args(["--set", &format!("broker.{key}_file={}", self.path(file))]);
        }
        command
    }
}

#[test]
#[ignore = "needs mosquitto and openssl"]
fn version_1_a_common_name_alone_and_a_pinned_certificate_are_verified() {
    let folder = Folder::new();
    folder.signed("plain", "127.0.0.1", "ca", "-days 9");
    folder.signed("named", "127.0.0.1", "ca", "-days 9 -extfile v3");
    folder.signed("other", "other", "ca", "-days 9");
    folder.self_signed("own", "broker");
    for (name, trusted) in
        [("plain", "ca.crt"), ("named", "ca.crt"), ("other", "other.crt"), ("own", "own.crt")]
    {
        let (_broker, mut discover) = folder.rig(name, trusted);
        stdout_of(&mut discover);
    }
}

#[test]
#[ignore = "needs mosquitto and openssl"]
fn those_that_are_forged_expired_or_for_another_host_are_refused_with_the_cause() {
    let folder = Folder::new();
    folder.self_signed("own", "127.0.0.1");
    let (_broker, mut discover) = folder.rig("own", "ca.crt");
    assert!(failure_of(&mut discover).contains("or the broker's own, in `broker.ca_file`"));
    for (subject, by, flags, cause) in [
        ("127.0.0.1", "impostor", "-days 9", "authority"),
        ("127.0.0.1", "impostor", "-days 9 -extfile v3", "authority"),
        ("127.0.0.1", "client", "-days 9", "unknown authority"),
        ("127.0.0.1", "ca", "-days -1", "expired"),
        ("other", "ca", "-days 9", "not valid for name"),
        ("other", "ca", "-days 9 -extfile v3", "not valid for name"),
        ("127.0.0.1", "ca", "-days 9 -extfile elsewhere", "not valid for name"),
    ] {
        folder.signed("server", subject, by, flags);
        let (_broker, mut discover) = folder.rig("server", "ca.crt");
        let error = failure_of(&mut discover);
        assert!(error.contains("is not trusted") && error.contains(cause), "{flags}: {error}");
    }
    let wrong_key = format!("broker.key_file={}", folder.path("ca.key"));
    let error = failure_of(discover.args(["--set", &wrong_key]));
    assert!(error.contains("not the key of `broker.cert_file`"), "{error}");
}

#[test]
#[ignore = "needs mosquitto and openssl"]
fn a_pinned_certificate_that_is_no_authority_vouches_for_no_other() {
    let folder = Folder::new();
    let kinds = ["-days 9", "-days 9 -extfile v3"];
    for pinned in kinds {
        folder.signed("pinned", "broker", "ca", pinned);
        let (_broker, mut discover) = folder.rig("pinned", "pinned.crt");
        stdout_of(&mut discover);
        for flags in kinds {
            folder.signed("server", "127.0.0.1", "pinned", flags);
            let (_broker, mut discover) = folder.rig("server", "pinned.crt");
            let error = failure_of(&mut discover);
            assert!(error.contains("unknown authority"), "{pinned}, {flags}: {error}");
        }
    }
}

#[test]
#[ignore = "needs openssl"]
fn version_1_works_over_tls_1_2_and_the_protocol_is_named() {
    let (folder, port) = (Folder::new(), free_port());
    folder.signed("plain", "127.0.0.1", "ca", "-days 9");
    let words = format!(
        "s_server -accept 127.0.0.1:{port} -tls1_2 -alpn mqtt -rev -cert plain.crt -key plain.key"
    );
    let mut server = Command::new("stdbuf");
    server.current_dir(&folder.0).args(["-o0", "openssl"]).args(words.split(' '));
    let server = Process::spawn(&mut server);
    server.await_log("ACCEPT");
    let mut discover = folder.discover(port, "ca.crt");
    let _client = Process::spawn(discover.args(["--set", "broker.alpn=mqtt"]));
    server.await_log("ALPN protocols selected: mqtt");
    server.await_log("CONNECTION ESTABLISHED");
}
