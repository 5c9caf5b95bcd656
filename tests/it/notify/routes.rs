//! Setting routes, and trying them.

use super::{certificate, configured, route, settings, try_routes};
use crate::support::{Webhook, failure_of, free_port, stdout_of};

#[test]
fn each_kind_of_webhook_gets_its_own_shape() {
    let kinds = ["json", "ntfy", "slack", "teams"];
    let hooks = kinds.map(|_| Webhook::start());
    let routes = kinds.iter().zip(&hooks).map(|(kind, hook)| route(kind, kind, &hook.url));
    let desk = settings(&routes.collect::<String>());
    let mut command = configured(&desk);
    command.args(["notify", "--test"]).env("ISOWATCH_NOTIFY_ROUTE__NTFY__TOKEN", "[1]");
    assert_eq!(stdout_of(&mut command), "json: sent\nntfy: sent\nslack: sent\nteams: sent\n");

    let [json, ntfy, slack, teams] = hooks.each_ref().map(|hook| hook.await_post(0));
    let (title, inbox) = ("Test from isowatch", "https://watch.example/plant/inbox");
    assert_eq!(json.line, format!("POST /{} HTTP/1.1", Webhook::SECRET));
    assert_eq!([&json.json()["title"], &json.json()["events"][0]["about"]], [title, "test"]);
    assert!(!json.headers.contains_key("authorization"));
    assert_eq!([&ntfy.headers["click"], &ntfy.headers["authorization"]], [inbox, "Bearer [1]"]);
    assert!(ntfy.body.starts_with("The route \"ntfy\" works."));
    assert_eq!(slack.json()["blocks"][0]["text"]["text"], title);
    assert_eq!(teams.json()["attachments"][0]["content"]["actions"][0]["url"], inbox);

    assert_eq!(stdout_of(command.args(["--route", "slack"])), "slack: sent\n");
    assert_eq!(hooks.map(|hook| hook.posted().len()), [1, 1, 2, 1]);
}

#[test]
fn a_failure_names_its_cause_and_not_the_address_and_no_redirect_is_followed() {
    let [moved, missing, elsewhere] = [(); 3].map(|()| Webhook::start());
    moved.answer_once(&format!("302 Found\r\nLocation: {}", elsewhere.url));
    missing.answer_once("404 Not Found");
    let closed = format!("http://127.0.0.1:{}/{}", free_port(), Webhook::SECRET);
    let routes = [("a", &moved.url), ("b", &missing.url), ("c", &closed)];
    let (worked, told) =
        try_routes(&settings(&routes.map(|(n, url)| route(n, "json", url)).concat()));
    assert!(!worked && !told.contains(Webhook::SECRET), "{told}");
    for cause in ["302 Found; redirects are not followed", "404 Not Found", "refused", "3 of 3"] {
        assert!(told.contains(cause), "{told}");
    }
    assert!(elsewhere.posted().is_empty());
}

#[test]
fn a_webhooks_certificate_is_checked() {
    let certified = certificate();
    let hook = Webhook::secure(&certified);
    let attempt = |url: &str, more: &str| {
        let desk = settings(&format!("[notify.route.a]\nkind = 'json'\nurl_file = 'url'\n{more}"));
        desk.write("url", format!("\u{feff}{url} \r\n"));
        desk.write("ca.pem", certified.cert.pem());
        try_routes(&desk)
    };
    let (worked, told) = attempt(&hook.url, "");
    assert!(!worked && told.contains("`ca_file`"), "{told}");
    let (worked, told) = attempt(&hook.url.replace("localhost", "127.0.0.1"), "ca_file = 'ca.pem'");
    assert!(!worked && told.contains("not valid for") && !told.contains("127.0.0.1"), "{told}");
    assert!(hook.posted().is_empty());
    assert_eq!(attempt(&hook.url, "ca_file = 'ca.pem'"), (true, "a: sent\n".to_owned()));
}

#[test]
fn bad_routes_are_refused_by_key_and_no_secret_is_quoted() {
    let url = format!("http://127.0.0.1:{}/{}", free_port(), Webhook::SECRET);
    let hook = |more: &str| route("a", "slack", &url) + more;
    let server = format!("smtp://127.0.0.1:{}", free_port());
    let mail = |more: &str| route("a", "mail", &server) + "from = 'a@plant.example'\n" + more;
    let login =
        format!("to = ['b@plant.example']\nusername = 'a'\npassword = '{}'", Webhook::SECRET);
    let cases = [
        (format!("notify.route.a = '{url}'"), "notify.route.a"),
        (route("a", &url, &url), "does not have variant"),
        (route("Night", "json", &url), "small letters"),
        (route("a", "json", &url[7..]), "`notify.route.a.url` must"),
        (route("a", "json", &url.replace("1:", "1:99")), "`notify.route.a.url` must"),
        (route("a", "mail", &url), "smtp://"),
        (hook(&format!("url_file = '{url}'")), "`notify.route.a.url_file`"),
        (
            hook(&format!("token_file = '{}'", Webhook::SECRET)),
            "`notify.route.a.token_file` names a file",
        ),
        (
            mail(&login.replace("password", "password_file")),
            "`notify.route.a.password_file` names a file",
        ),
        (hook("ca_file = 'isowatch.toml'"), "no PEM certificate"),
        (hook("token = \"a\\nb\""), "one line"),
        (hook("to = ['b@plant.example']"), "only for mail"),
        (hook("quiet_hours = '22-6'"), "22:00-06:00"),
        (hook("assets = ['plant/#']"), "takes *"),
        (hook("remind = '1h'"), "unknown field `remind`"),
        (mail("to = ['b']"), "`notify.route.a.to`"),
        (mail(&format!("{login}\nunencrypted = true")), "expose the password"),
        (String::new(), "no route is set"),
    ];
    for (routes, cause) in cases {
        let refusal = failure_of(configured(&settings(&routes)).args(["notify", "--test"]));
        assert!(
            refusal.contains(cause) && !refusal.contains(Webhook::SECRET),
            "{routes}\n{refusal}"
        );
    }
}
