//! Brokers with limits and rules: what they refuse is named, and holds up nothing else.

use std::collections::BTreeSet;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use rumqttc::v5::mqttbytes::v5::{Packet, Publish};

use super::scripted::{Deed, Scripted};
use super::{PROTOCOLS, PUMP, SCORING, SETTLED, WARMUP, settle};
use crate::support::plant::{FAULT, reading, second_of};
use crate::support::{Mosquitto, Plant, Service, failure_of, isowatch, stdout_of, until};

const DEEP: &str = "plant/site/hall/line/cell/press/motor";

/// The limits on topics of AWS IoT Core and Event Grid.
fn is_past_limits(message: &Publish) -> bool {
    message.topic.len() > 256 || message.topic.split(|&byte| byte == b'/').count() > 8
}

fn hang_up_past_limits(packet: &Packet) -> Deed {
    match packet {
        Packet::Publish(message) if is_past_limits(message) => Deed::HangUp,
        Packet::Subscribe(request) if request.filters.len() > 8 => Deed::HangUp,
        Packet::Unsubscribe(request) if request.filters.len() > 8 => Deed::HangUp,
        _ => Deed::Pass,
    }
}

fn refuse_past_limits(packet: &Packet) -> Deed {
    match packet {
        Packet::Publish(message) if is_past_limits(message) => {
            let [high, low] = message.pkid.to_be_bytes();
            Deed::Answer(vec![0x40, 3, high, low, 0x90])
        }
        _ => Deed::Pass,
    }
}

#[test]
fn a_name_past_the_limits_on_topics_is_published_as_one_level() {
    for (script, connections) in
        [(hang_up_past_limits as fn(&Packet) -> Deed, 7.0), (refuse_past_limits, 1.0)]
    {
        let broker = Scripted::start(script);
        let (plant, service) = (Plant::connect(broker.port), Service::start(&broker.url, &SCORING));
        let (flat, long) = (DEEP.replace('/', "%2F"), format!("plant/{}", "x".repeat(300)));
        plant.feed(&long, 0..1, 0.0);
        plant.feed(DEEP, 0..1, 0.0);
        plant.await_latest(&format!("score/{flat}"), |_| true);
        plant.feed(DEEP, 1..SETTLED, 0.0);
        plant.feed(DEEP, SETTLED..SETTLED + 30, FAULT);
        assert_eq!(plant.await_alarm(&flat, true)["asset"], DEEP);
        plant.await_scores(&flat, WARMUP..SETTLED);
        assert_eq!(service.metric("broker_connections_total"), connections);
        assert_eq!(service.metric("outputs_dropped_total"), 0.0);
        service.process.await_log("published as one level");
    }
}

#[test]
fn a_deep_topic_that_is_forbidden_moves_no_other_of_its_depth() {
    let with_a_code = |packet: &Packet| match packet {
        Packet::Publish(message) if message.topic.ends_with(b"/fan") => Deed::Dismiss(0x87),
        _ => Deed::Pass,
    };
    let when_flat_too = |packet: &Packet| match packet {
        Packet::Publish(message) if message.topic.ends_with(b"fan") => Deed::HangUp,
        _ => Deed::Pass,
    };
    for script in [with_a_code as fn(&Packet) -> Deed, when_flat_too] {
        let broker = Scripted::start(script);
        let (plant, service) = (Plant::connect(broker.port), Service::start(&broker.url, &SCORING));
        let fan = DEEP.replace("motor", "fan");
        plant.feed(&fan, 0..1, 0.0);
        service.process.await_log(&format!("{fan}\": it hangs up on this topic"));
        plant.feed(DEEP, 0..1, 0.0);
        plant.await_latest(&format!("score/{DEEP}"), |_| true);
        assert!(!service.process.log().contains("published as one level"));
    }
}

#[test]
fn a_broker_that_is_busy_or_over_its_quota_bars_no_topic() {
    static TRIES: AtomicUsize = AtomicUsize::new(0);
    let broker = Scripted::start(|packet| match packet {
        Packet::Publish(message) if message.topic.ends_with(b"score/plant/pump") => {
            let code = [0x89, 0x8b, 0x96, 0x97, 0x89].get(TRIES.fetch_add(1, Ordering::Relaxed));
            code.map_or(Deed::Pass, |&code| Deed::Dismiss(code))
        }
        _ => Deed::Pass,
    });
    let (plant, service) = (Plant::connect(broker.port), Service::start(&broker.url, &SCORING));
    plant.feed(PUMP, 0..1, 0.0);
    plant.await_latest("score/plant/pump", |_| true);
    assert_eq!(service.metric("outputs_dropped_total"), 0.0);
}

fn forbid_the_fan(packet: &Packet) -> Deed {
    match packet {
        Packet::Publish(message) if message.topic.ends_with(b"/fan") => Deed::HangUp,
        _ => Deed::Pass,
    }
}

#[test]
#[ignore = "needs mosquitto"]
fn a_topic_that_the_broker_hangs_up_on_holds_up_no_other() {
    let broker = Scripted::with_mosquitto(forbid_the_fan);
    let (plant, service) = (Plant::connect(broker.port), Service::start(&broker.url, &SCORING));
    for second in 0..100 {
        for asset in ["plant/fan", PUMP] {
            plant.publish(asset, reading(second, 0.0).to_string(), false);
        }
    }
    until("the pump's scores", || {
        plant.heard("score/plant/pump").iter().map(second_of).collect::<BTreeSet<_>>().len() == 100
    });
    service.await_metric("outputs_dropped_total", 100);
    assert!(service.metric("broker_connections_total") <= 8.0, "{}", service.process.log());
    assert_eq!(service.metric("caution{about=\"output_refused\"}"), 1.0);
    service.process.await_log("\"isowatch/score/plant/fan\": it hangs up on this topic");
}

#[test]
fn such_a_topic_is_found_at_qos_0_too() {
    let broker = Scripted::start(forbid_the_fan);
    let service = Service::start(&broker.url, &SCORING);
    let options = rumqttc::MqttOptions::new("fan", "127.0.0.1", broker.port);
    let (fan, mut connection) = rumqttc::Client::new(options, 10);
    std::thread::spawn(move || connection.iter().map_while(Result::ok).count());
    let mut seconds = 0..;
    until("the topic to be barred", || {
        let payload = reading(seconds.next().unwrap(), 0.0).to_string();
        fan.publish("plant/fan", rumqttc::QoS::AtMostOnce, false, payload).unwrap();
        service.process.log().contains("it hangs up on this topic")
    });
}

#[test]
fn many_filters_are_subscribed_to_and_given_up_a_few_at_a_time() {
    let broker = Scripted::start(hang_up_past_limits);
    let plant = Plant::connect(broker.port);
    let run = |hall: &str| {
        let topics = (0..20).map(|line| format!("--topic={hall}{line}/#"));
        let args: Vec<_> = [format!("--broker={}", broker.url)].into_iter().chain(topics).collect();
        Service::spawn(isowatch(), &args.iter().map(String::as_str).collect::<Vec<_>>()).ready()
    };
    let mut first = run("old");
    plant.feed("old19/pump", 0..1, 0.0);
    first.await_metric("readings_total", 1);
    first.stop();
    first.command = isowatch();
    first.command.args(["run", "--broker", &broker.url, "--topic", "plant/#", "--state"]);
    first.command.arg(&first.state).arg(format!("--listen=127.0.0.1:{}", first.http));
    first.restart();
    plant.feed("old19/pump", 1..2, 0.0);
    plant.feed(PUMP, 0..1, 0.0);
    first.await_metric("readings_total", 1);
    assert_eq!(first.metric("messages_received_total"), 1.0);
}

#[test]
fn discover_suggests_a_topic_where_all_topics_are_forbidden() {
    let refuse = |packet: &Packet| match packet {
        Packet::Subscribe(_) => Deed::Answer(vec![0x90, 4, 0xff, 0xff, 0, 0x87]),
        _ => Deed::Pass,
    };
    let hang_up = |packet: &Packet| match packet {
        Packet::Subscribe(_) => Deed::HangUp,
        _ => Deed::Pass,
    };
    for script in [refuse as fn(&Packet) -> Deed, hang_up] {
        let broker = Scripted::start(script);
        let error = failure_of(isowatch().args(["discover", "--broker", &broker.url]));
        assert!(error.contains("access rules") && error.contains("--topic 'plant/#'"), "{error}");
    }
}

#[test]
#[ignore = "needs mosquitto"]
fn a_message_past_the_brokers_size_limit_is_named_and_the_rest_go_on() {
    let broker = Mosquitto::with("message_size_limit 300");
    let (plant, service) = (Plant::connect(broker.port), Service::start(&broker.url(), &SCORING));
    settle(&plant);
    plant.feed(PUMP, SETTLED..SETTLED + 30, FAULT);
    plant.await_scores(PUMP, SETTLED..SETTLED + 30);
    service.process.await_log("the message is too large; raise its limit");
    assert!(service.metric("outputs_dropped_total{reason=\"too_large\"}") > 0.0);
    assert_eq!(service.metric("broker_connections_total"), 1.0);
}

#[test]
#[ignore = "needs mosquitto"]
fn two_instances_with_one_id_are_told_so() {
    for protocol in PROTOCOLS {
        let broker = Mosquitto::start();
        let url = broker.url();
        let args = ["--broker", &url, "--topic", "#", "--set", "instance=twin", "--set", protocol];
        let twins = [(); 2].map(|()| Service::spawn(isowatch(), &args));
        for twin in &twins {
            twin.process.await_log("give each an `instance` of its own");
        }
    }
}

#[test]
#[ignore = "needs mosquitto"]
fn a_mosquitto_bridge_with_its_defaults_feeds_the_embedded_broker() {
    let (service, port) = Service::embedded(&[]);
    let bridge =
        Mosquitto::with(&format!("connection up\naddress 127.0.0.1:{port}\ntopic plant/# out 1"));
    let state = format!("{}/$SYS/broker/connection/+/state", bridge.url());
    until("the bridge", || {
        stdout_of(Command::new("mosquitto_sub").args(["-C", "1", "-L", &state])) == "1\n"
    });
    Plant::connect(bridge.port).feed(PUMP, 0..50, 0.0);
    service.await_metric("readings_total", 50);
}
