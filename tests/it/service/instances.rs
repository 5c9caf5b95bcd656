//! Two instances share a plant, and together raise what one would.

use serde_json::Value;

use super::{PUMP, SCORING, WARMUP};
use crate::support::plant::{FAULT, process_alarm};
use crate::support::{Mosquitto, Plant, Service, failure_of, free_port, isowatch, stdout_of};

const ASSETS: [&str; 4] = ["plant/east/1", "plant/east/2", "plant/west/1", "plant/west/2"];
const READINGS: usize = 900;

fn instance(port: u16, topic: &str) -> Service {
    let url = format!("mqtt://127.0.0.1:{port}");
    let args = ["--broker", &url, "--topic", topic, "--set", "broker.shares_by_hash=true"];
    Service::spawn(isowatch(), &[&SCORING[..], &args].concat()).ready()
}

/// Runs the plant past an instance for each of `topics`, checks that each asset has one owner, and
/// gives every asset's raises, by time and cause, and its clears.
fn alarms(port: u16, topics: &[&str]) -> Vec<Vec<Option<[Value; 2]>>> {
    let services: Vec<Service> = topics.iter().map(|topic| instance(port, topic)).collect();
    let plant = Plant::connect(port);
    for (n, asset) in ASSETS.into_iter().enumerate() {
        let fault = 700 + 10 * n;
        plant.feed(asset, 0..fault, 0.0);
        plant.feed(asset, fault..fault + 20, FAULT);
        plant.feed(asset, fault + 20..READINGS, 0.0);
        plant.await_scores(asset, WARMUP..READINGS);
        // Its reply follows all of the asset's alarms.
        let url = format!("mqtt://127.0.0.1:{port}");
        stdout_of(isowatch().args(["command", asset, "relearn", "--broker", &url]));
        plant.await_latest(&format!("reply/{asset}"), |reply| reply["ok"] == true);
    }
    for service in &services {
        let share = (ASSETS.len() / services.len()) as f64;
        assert_eq!(service.metric("assets{"), share);
        assert_eq!(service.metric("readings_total"), share * READINGS as f64);
        assert_eq!(service.metric("commands_total"), share);
    }
    let of_asset = |asset| {
        let states = plant.heard(&format!("alarm/{asset}"));
        let gist = |state| process_alarm(state).map(|a| [a["since"].clone(), a["cause"].clone()]);
        let mut changes: Vec<_> = states.iter().map(gist).collect();
        changes.dedup();
        assert_eq!(changes.len(), 2, "one raise and one clear: {states:?}");
        changes
    };
    ASSETS.map(of_asset).into()
}

#[test]
#[ignore = "needs mosquitto"]
fn topic_filters_split_the_plant() {
    let [one, two] = [Mosquitto::start(), Mosquitto::start()];
    assert_eq!(alarms(two.port, &["plant/east/#", "plant/west/#"]), alarms(one.port, &["plant/#"]));
}

#[test]
#[ignore = "needs mosquitto"]
fn a_filter_that_is_given_up_leaves_the_session() {
    let broker = Mosquitto::start();
    let mut first = instance(broker.port, "plant/#");
    first.stop();
    let args =
        first.command.get_args().map(|arg| if arg == "plant/#" { "lab/#".as_ref() } else { arg });
    let mut narrowed = isowatch();
    narrowed.args(args);
    first.command = narrowed;
    first.restart();
    let plant = Plant::connect(broker.port);
    plant.feed(PUMP, 0..5, 0.0);
    plant.feed("lab/oven", 0..1, 0.0);
    plant.await_latest("score/lab/oven", |_| true);
    assert_eq!(first.metric("messages_received_total"), 1.0);
}

#[test]
fn a_shared_subscription_is_refused_unless_the_broker_is_said_to_hash() {
    let url = format!("mqtt://127.0.0.1:{}", free_port());
    let error =
        failure_of(isowatch().args(["run", "--broker", &url, "--topic", "$share/g/plant/#"]));
    assert!(error.contains("broker.shares_by_hash"), "{error}");
}

#[cfg(feature = "embedded-broker")]
mod hashing {
    use rmqtt::context::ServerContext;
    use rmqtt::server::MqttServer;
    use rmqtt::subscribe::SharedSubscription;
    use rmqtt::types::*;

    /// Picks the member of a shared subscription by the topic.
    struct ByTopic;

    type Member = (
        NodeId,
        ClientId,
        SubscriptionOptions,
        Option<Vec<SubscriptionIdentifier>>,
        Option<IsOnline>,
    );

    #[async_trait::async_trait]
    impl SharedSubscription for ByTopic {
        fn is_supported(&self) -> bool {
            true
        }

        async fn choice(
            &self,
            _: &ServerContext,
            _: &SharedGroup,
            _: &Id,
            topic: &TopicName,
            members: &[Member],
        ) -> Option<(usize, IsOnline)> {
            let mut order: Vec<usize> = (0..members.len()).collect();
            order.sort_by_key(|&member| &members[member].1);
            Some((order[topic.bytes().map(usize::from).sum::<usize>() % order.len()], true))
        }
    }

    async fn start_broker() -> u16 {
        let context = ServerContext::new().busy_check_enable(false).build().await;
        *context.extends.shared_subscription_mut().await = Box::new(ByTopic);
        let builder = rmqtt::net::Builder::new().laddr(([127, 0, 0, 1], 0).into());
        let listener = builder.nodelay(true).max_mqueue_len(100_000).bind().unwrap().tcp().unwrap();
        let port = listener.local_addr().unwrap().port();
        tokio::spawn(MqttServer::new(context).listener_by_id(listener, port).build().run());
        port
    }

    #[test]
    fn a_shared_subscription_splits_the_plant() {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let [one, two] = [(); 2].map(|()| runtime.block_on(start_broker()));
        assert_eq!(
            super::alarms(two, &["$share/watch/plant/#"; 2]),
            super::alarms(one, &["plant/#"])
        );
    }
}
