//! Settings: their layers, overrides and refusals.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::support::{failure_of, isowatch, repository, stdout_of};

/// `check-config` on a file of these bytes, which lives as long as the first half of the pair.
fn check(bytes: impl AsRef<[u8]>) -> (NamedTempFile, Command) {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    let mut command = isowatch();
    command.arg("check-config").arg(file.path());
    (file, command)
}

fn detection_of(asset: &str, command: &mut Command) -> Value {
    serde_json::from_str(&stdout_of(command.args(["--asset", asset]))).unwrap()
}

#[test]
fn the_example_is_valid_as_shipped_and_with_every_setting_on() {
    let example = fs::read_to_string(repository("config/isowatch.toml")).unwrap();
    let all_on: Vec<_> = example
        .lines()
        .map(|line| line.strip_prefix('#').filter(|rest| !rest.starts_with(' ')).unwrap_or(line))
        .collect();
    for text in [example.clone(), all_on.join("\n")] {
        assert_eq!(stdout_of(&mut check(text).1), "The settings are valid.\n");
    }
}

#[test]
fn variables_beat_the_file_and_flags_beat_variables() {
    let warmup = |variable: &str, flags: &[&str]| {
        let (_file, mut command) = check("detection.warmup = 100");
        detection_of("a", command.env("ISOWATCH_DETECTION_WARMUP", variable).args(flags))["warmup"]
            .take()
    };
    assert_eq!(warmup("", &[]), 100);
    assert_eq!(warmup("200", &[]), 200);
    assert_eq!(warmup("200", &["--set", "detection.warmup=300"]), 300);
}

#[test]
fn the_first_matching_override_is_laid_over_the_general_settings() {
    let text = r#"
        detection = { warmup = 100, seed = 7 }
        [[override]]
        assets = "Line.1/Pump-?"
        detection.warmup = 200
        [[override]]
        assets = ["lab", "Line.1/*"]
        detection.seed = 8
    "#;
    let of = |asset, flags: &[&str]| {
        let detection = detection_of(asset, check(text).1.args(flags));
        json!([detection["warmup"], detection["seed"]])
    };
    assert_eq!(of("Line.1/Pump-3", &[]), json!([200, 7]));
    assert_eq!(of("Line.1/pump-3", &[]), json!([100, 8]));
    assert_eq!(of("line.1/pump-3", &[]), json!([100, 7]));
    assert_eq!(of("Line.1/Pump-3", &["--set=detection.warmup=50"]), json!([50, 7]));
}

#[test]
fn a_refusal_is_one_line_that_names_the_cause() {
    let cases: [(&[u8], &str); 9] = [
        (b"[detecton]\nseed = 1", "`detecton`"),
        (b"detection.warm_up = 100", "`warm_up`"),
        (b"detection.warmup = 'many'", "`detection.warmup`"),
        (b"detection.warmup = 2", "`detection.warmup` must be"),
        (b"detection.false_alarm_every = 'often'", "`detection.false_alarm_every`"),
        (b"[[override]]\nassets = 'a'\ndetection.warmup = 2", "`override[0].detection.warmup`"),
        (b"[[override]]\nassets = 'plant/#'", "takes *"),
        (b"[[override]]\nassets = 'K\xfchler'", "UTF-8"),
        (b"\npassword = \"hunter2", "line 2"),
    ];
    for (text, cause) in cases {
        let error = failure_of(&mut check(text).1);
        assert!(error.contains(cause) && error.lines().count() == 1, "{cause}: {error}");
        assert!(!error.contains("hunter2"));
    }
}

#[test]
fn a_mistyped_variable_is_refused_but_those_of_kubernetes_are_not() {
    let error = failure_of(isowatch().arg("check-config").env("ISOWATCH_DETECTION_WARMPU", "9"));
    assert!(error.contains("ISOWATCH_DETECTION_WARMPU"), "{error}");
    let error =
        failure_of(isowatch().arg("check-config").env("ISOWATCH_BROKER", "mqtt://me:hunter2@host"));
    assert!(error.contains("ISOWATCH_BROKER_URL") && !error.contains("hunter2"), "{error}");
    stdout_of(isowatch().arg("check-config").envs([
        ("ISOWATCH_SERVICE_HOST", "10.0.0.1"),
        ("ISOWATCH_PORT", "tcp://10.0.0.1:80"),
        ("ISOWATCH_PORT_80_TCP_PROTO", "tcp"),
        ("ISOWATCH_LOG_FORMAT", "json"),
        ("ISOWATCH_EMBEDDED_BROKER_LISTEN", "127.0.0.1:1884"),
    ]));
}

#[test]
fn a_misplaced_password_is_not_repeated() {
    let set = |assignment| failure_of(isowatch().args(["check-config", "--set", assignment]));
    for (error, cure) in [
        (failure_of(&mut check("broker = 'mqtt://me:hunter2@host'").1), "`broker.url`"),
        (set("broker=mqtt://me:hunter2@host"), "`broker.url`"),
        (set("broker.password:hunter2"), "follows `broker.password`"),
    ] {
        assert!(error.contains(cure) && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn a_password_may_look_like_a_list() {
    let login = [("ISOWATCH_BROKER_USERNAME", "me"), ("ISOWATCH_BROKER_PASSWORD", "[42]#hunter2")];
    assert_eq!(stdout_of(isowatch().arg("check-config").envs(login)), "The settings are valid.\n");
}

#[test]
fn a_file_reads_the_same_however_windows_saves_it() {
    let text = "\u{feff}# °C\r\n[detection]\r\nwarmup = 123\r\n";
    let utf16 = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1 = text.chars().skip(1).map(|c| c as u8).collect();
    for bytes in [text.as_bytes().to_vec(), utf16, latin1] {
        assert_eq!(detection_of("a", &mut check(bytes).1)["warmup"], 123);
    }
}
