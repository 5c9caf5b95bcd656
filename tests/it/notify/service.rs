//! What the running service tells.

use std::net::TcpListener;
use std::process::Command;

use serde_json::{Value, json};

use super::{HASTY, configured, route, settings};
use crate::support::{
    Demo, Desk, Plant, Service, Webhook, eventually, free_port, http_get, stdout_of, until,
};

/// The service with the settings in `desk` and its own broker, and a plant on that.
pub fn start(desk: &Desk) -> (Service, Plant) {
    start_by(configured(desk))
}

fn start_by(command: Command) -> (Service, Plant) {
    let port = free_port();
    let listen = format!("embedded_broker.listen=127.0.0.1:{port}");
    (Service::spawn(command, &["--set", &listen]).ready(), Plant::connect(port))
}

/// Sends a reading, which calls if it is above 90.
pub fn heat(plant: &Plant, asset: &str, heat: u32) {
    plant.publish(asset, json!({ "heat": heat, "flow": 3 }).to_string(), false);
    plant.flush();
}

fn title(hook: &Webhook, index: usize) -> Value {
    hook.await_post(index).json()["title"].take()
}

#[test]
fn a_call_and_its_clearing_are_told_while_another_route_hangs() {
    let (hook, deaf) = (Webhook::start(), TcpListener::bind("127.0.0.1:0").unwrap());
    let hanging = route("a", "json", &format!("http://{}/", deaf.local_addr().unwrap()));
    let desk = settings(&(hanging + &route("b", "json", &hook.url)));
    let (service, plant) = start(&desk);
    heat(&plant, "plant/fan", 20);
    let shelve = json!({ "asset": "plant/fan", "command": "shelve", "duration": "1h" });
    assert_eq!(service.command_over_http(&shelve).0, 200);
    heat(&plant, "plant/fan", 99);
    heat(&plant, "plant/oven", 99);

    let call = hook.await_post(0).json();
    assert_eq!(call["title"], "Alarm: plant/oven");
    assert_eq!(call["link"], "https://watch.example/plant/alarm?asset=plant%2Foven&id=1");
    let event = &call["events"][0];
    assert_eq!([&event["event"], &event["kind"], &event["cause"]], ["called", "process", "heat"]);
    service.await_metric(r#"notifications_total{outcome="sent",route="b"}"#, 1);
    until("the clearing", || {
        heat(&plant, "plant/oven", 20);
        hook.posted().len() > 1
    });
    assert_eq!(title(&hook, 1), "Cleared: plant/oven");
    assert_eq!(service.metric(r#"notifications_total{outcome="sent",route="a"}"#), 0.0);
    assert_eq!(service.metric(r#"notifications_waiting{route="a"}"#), 1.0);
}

#[test]
fn a_message_outlasts_a_refusal_and_a_crash_and_is_then_not_repeated() {
    let hook = Webhook::start();
    hook.answer_once("429 Too Many Requests\r\nRetry-After: 600");
    let desk = settings(&route("night", "json", &hook.url));
    let (mut service, plant) = start(&desk);
    heat(&plant, "plant/oven", 99);
    service.await_metric(r#"caution{about="notifications"}"#, 1);
    assert_eq!(service.metric(r#"notifications_total{outcome="failed""#), 1.0);
    let shown =
        ["/", "/api/status", "/metrics"].map(|path| http_get(service.http, path).unwrap().1);
    assert!(shown[0].contains("429 Too Many Requests"));
    assert!(!(shown.concat() + &service.process.log()).contains(Webhook::SECRET));

    service.restart();
    assert_eq!(hook.await_post(1).body, hook.await_post(0).body);
    service.stop();
    let stored = std::fs::read(service.state.join("state.sqlite")).unwrap();
    assert!(!String::from_utf8_lossy(&stored).contains(Webhook::SECRET));
    service.restart();
    let port = service.json("/api/status")["broker"].as_str().unwrap().to_owned();
    heat(&Plant::connect(port.rsplit(':').next().unwrap().parse().unwrap()), "plant/kiln", 99);
    assert_eq!(title(&hook, 2), "Alarm: plant/kiln");
}

#[test]
fn the_link_in_a_message_opens_its_alarm() {
    let hook = Webhook::start();
    let desk = Desk::new();
    let hasty = HASTY.replace("notify.page_url", "# notify.page_url");
    desk.write("isowatch.toml", hasty + &route("a", "json", &hook.url));
    let (service, plant) = start(&desk);
    heat(&plant, "plant/Kühler 2&id=7", 99);
    let call = hook.await_post(0).json();
    let link: http::Uri = call["link"].as_str().unwrap().parse().unwrap();
    assert_eq!(link.port_u16(), Some(service.http));
    let (status, page) = http_get(service.http, link.path_and_query().unwrap().as_str()).unwrap();
    assert_eq!(status, 200, "{page}");
    assert!(page.contains("Kühler 2") && page.contains("heat 99, above its limit of 90"), "{page}");
}

#[test]
fn a_hangup_swaps_the_routes_unless_one_cannot_be_opened() {
    let [kept, dropped, added] = [(); 3].map(|()| Webhook::start());
    let desk = settings(&(route("kept", "json", &kept.url) + &route("old", "json", &dropped.url)));
    let (service, plant) = start(&desk);
    let reload = |outcome: &str| {
        service.process.signal("HUP");
        service.process.await_log(outcome);
    };
    heat(&plant, "oven", 99);
    assert_eq!([title(&kept, 0), title(&dropped, 0)], ["Alarm: oven"; 2]);

    let new = "[notify.route.new]\nkind = 'json'\nurl_file = 'url'";
    desk.write("isowatch.toml", format!("{HASTY}\n{}{new}", route("kept", "json", &kept.url)));
    reload("`notify.route.new.url_file` names a file that cannot be read");
    desk.write("url", &added.url);
    reload("the settings are reloaded");
    assert_eq!(title(&added, 0), "Alarm: oven");
    heat(&plant, "kiln", 99);
    assert_eq!([title(&kept, 1), title(&added, 1)], ["Alarm: kiln"; 2]);
    assert_eq!(dropped.posted().len(), 1);
}

#[test]
fn new_names_tell_nobody_and_the_call_clears_under_them() {
    let hook = Webhook::start();
    let desk = Desk::new();
    let hasty = HASTY.replace(r#"name = "heat""#, r#"name = "heat*""#);
    desk.write("isowatch.toml", hasty + &route("a", "json", &hook.url));
    let (service, plant) = start(&desk);
    heat(&plant, "oven", 99);
    assert_eq!(title(&hook, 0), "Alarm: oven");
    for order in [
        json!({ "asset": "oven", "command": "rename_tag", "tag": "heat", "to": "heat_top" }),
        json!({ "asset": "oven", "command": "rename", "to": "kiln" }),
    ] {
        let (status, answer) = service.command_over_http(&order);
        assert_eq!(status, 200, "{answer}");
    }
    // Any news of the renaming would come with this call, or before it.
    heat(&plant, "fan", 99);
    assert_eq!(title(&hook, 1), "Alarm: fan");
    until("the clearing", || {
        heat(&plant, "oven", 20);
        hook.posted().len() > 2
    });
    assert_eq!(title(&hook, 2), "Cleared: kiln");
}

#[test]
fn a_lost_broker_is_told() {
    let hook = Webhook::start();
    let desk = settings(&route("a", "json", &hook.url));
    let nowhere = format!("mqtt://127.0.0.1:{}", free_port());
    let _service = Service::spawn(configured(&desk), &["--broker", &nowhere, "--topic", "#"]);
    assert_eq!(title(&hook, 0), "Alarm: isowatch has lost its broker");
}

#[test]
#[ignore = "waits out a minute of silence"]
fn an_outage_is_one_message() {
    let hook = Webhook::start();
    let desk = settings(&route("a", "json", &hook.url));
    let (_service, plant) = start(&desk);
    (0..12).for_each(|n| plant.feed(&format!("plant/fan{n}"), 0..40, 0.0));
    // The shortest silence is as long as one wait.
    eventually(|| !hook.posted().is_empty());
    assert_eq!(title(&hook, 0), "Alarm: machines fell silent together");
}

#[test]
#[ignore = "needs prlimit"]
fn a_store_that_cannot_be_written_is_told_and_holds_up_no_call() {
    let hook = Webhook::start();
    let desk = settings(&route("a", "json", &hook.url));
    let (mut limited, usual) = (Command::new("sh"), configured(&desk));
    limited.args(["-c", r#"trap '' XFSZ; exec "$@""#, "sh"]).arg(usual.get_program());
    limited.envs(usual.get_envs().filter_map(|(name, value)| Some((name, value?))));
    limited.current_dir(desk.path());
    let (service, plant) = start_by(limited);
    // A write past the limit on a file's size fails as one to a full disk does.
    let pid = service.process.id().to_string();
    stdout_of(Command::new("prlimit").args(["--fsize=4096:", "--pid", &pid]));
    heat(&plant, "plant/oven", 99);
    until("both to be told", || {
        let told: String = hook.posted().into_iter().map(|post| post.body).collect();
        told.contains(r#""about":"store""#) && told.contains(r#""asset":"plant/oven""#)
    });
}

#[test]
fn the_demo_has_none_of_the_users_routes() {
    let hook = Webhook::start();
    let desk = settings(&route("a", "json", &hook.url));
    let demo = Demo::start(&mut configured(&desk));
    demo.process.await_log("ALARM");
    let metrics = http_get(demo.http, "/metrics").unwrap().1;
    assert!(!metrics.contains("route=") && hook.posted().is_empty());
}
