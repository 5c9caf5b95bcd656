//! No output destroys an input or an earlier result.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use crate::support::{Desk, failure_of};

/// A desk with a table, a model, a report and a list of alarms.
fn used_desk() -> Desk {
    let desk = Desk::new();
    let row = |row: u32| format!("{},{},{}\n", row % 7, row % 5, u8::from(row == 9));
    let table = "a,b,label\n".to_owned() + &(0..40).map(row).collect::<String>();
    for name in ["table.csv", "other.csv", "table.html"] {
        desk.write(name, &table);
    }
    desk.write("bad.csv", "");
    desk.write("settings.toml", "[detection]\n");
    desk.write("alarms.jsonl", "{\"id\":1,\"a\":2}\n");
    desk.run("fit table.csv --output m");
    desk.run("score table.csv --report page.html");
    desk
}

fn contents(desk: &Desk) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let paths = fs::read_dir(desk.path()).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.clone(), fs::read(path).ok())).collect()
}

#[test]
fn an_input_or_another_kind_of_file_is_never_overwritten() {
    let desk = used_desk();
    let path = |name| desk.path().join(name);
    symlink("table.html", path("soft.html")).unwrap();
    symlink("new.html", path("dangling.html")).unwrap();
    fs::hard_link(path("table.html"), path("hard.html")).unwrap();
    let before = contents(&desk);
    for arguments in [
        "score table.csv --model m --report m",
        "score table.csv --report m",
        "score table.csv --report other.csv",
        "score table.html --report ./table.html",
        "score table.html --report soft.html",
        "score soft.html --report hard.html",
        "fit table.csv --output page.html",
        "evaluate table.csv --train table.html --report table.html",
        "replay table.csv --config settings.toml --report settings.toml",
        "replay alarms.jsonl --alarms alarms.jsonl",
        "replay table.csv --report new.html --alarms ./new.html",
        "replay table.csv --report new.html --alarms dangling.html",
    ] {
        assert!(desk.refusal(arguments).contains("would be overwritten"), "{arguments}");
    }
    let input = File::open(path("table.html")).unwrap();
    let refusal = failure_of(desk.command("score - --report table.html").stdin(input));
    assert!(refusal.contains("would be overwritten"), "{refusal}");
    assert!(contents(&desk) == before);
}

#[test]
fn a_run_that_fails_leaves_the_earlier_results() {
    let desk = used_desk();
    desk.write("header.csv", "time,a\n");
    let before = contents(&desk);
    for arguments in [
        "fit bad.csv --output m",
        "score table.csv --contamination 5 --report page.html",
        "evaluate table.csv --inject --report page.html",
        "replay header.csv --report page.html --alarms alarms.jsonl",
        "replay table.csv --set limits.tags=1 --report page.html --alarms alarms.jsonl",
        "replay table.csv --report page.html --alarms missing/alarms.jsonl",
    ] {
        desk.refusal(arguments);
        assert!(contents(&desk) == before, "{arguments}");
    }
}

#[test]
fn a_result_replaces_an_earlier_one_through_its_link_and_keeps_its_permissions() {
    let desk = used_desk();
    let page = desk.path().join("page.html");
    symlink(&page, desk.path().join("latest")).unwrap();
    fs::set_permissions(&page, Permissions::from_mode(0o640)).unwrap();
    desk.run("score other.csv --report latest");
    assert!(String::from_utf8(desk.read("page.html")).unwrap().contains("other.csv"));
    assert_eq!(fs::metadata(page).unwrap().permissions().mode() & 0o777, 0o640);
    assert!(desk.run("score other.csv --report /dev/stdout").starts_with("<!DOCTYPE html>"));
}
