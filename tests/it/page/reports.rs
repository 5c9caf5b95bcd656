//! The reports of `replay`, `score` and `evaluate`.

use std::fs;

use tempfile::TempDir;

use super::{MARKUP, PHONE};
use crate::support::plant::{FAULT, reading};
use crate::support::{Browser, isowatch, stdout_of};

#[test]
#[ignore = "needs Chromium"]
fn reports_stand_alone_and_keep_names_as_text() {
    let folder = TempDir::new().unwrap();
    let mut table = format!("timestamp,flow,\"{}\",label\n", MARKUP.replace('"', "\"\""));
    for second in 0..2_000 {
        let faulty = (1_500..1_520).contains(&second);
        let row = reading(second, if faulty { FAULT } else { 0.0 });
        table +=
            &format!("{},{},{},{}\n", row["timestamp"], row["tag0"], row["tag3"], u8::from(faulty));
    }
    fs::write(folder.path().join("log.csv"), table).unwrap();
    let browser = Browser::open(PHONE);
    for (command, words) in
        [("replay", MARKUP), ("score", MARKUP), ("evaluate", "Precision and recall")]
    {
        let report = folder.path().join(format!("{command}.html"));
        stdout_of(
            isowatch().current_dir(&folder).args([command, "log.csv", "--report"]).arg(&report),
        );
        browser.visit(&format!("file://{}", report.display()));
        browser.await_text("main", words);
        assert_eq!(browser.evaluate("document.querySelectorAll('[src], link, script').length"), 0);
        assert_eq!(
            browser.evaluate(
                "document.querySelector('.chart polyline, .chart polygon').getBBox().width > 0"
            ),
            true
        );
        browser.assert_sound();
    }
}
