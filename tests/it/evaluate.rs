//! `evaluate`.

use std::ops::Range;

use isowatch::engine::Time;
use isowatch::offline::generate::normal;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use crate::support::{Desk, Row, number};

const FAULT: Range<i64> = 1_200..1_240;

fn minute(minute: i64) -> Time {
    Time::from_micros((1_700_000_040 + 60 * minute) * 1_000_000)
}

/// A desk with `pump.csv`: a reading a minute, with a fault in `flow` that is labelled if asked.
fn pump(labelled: bool) -> Desk {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let row = |row| {
        let faulty = labelled && FAULT.contains(&row);
        let flow = 50.0 + normal(&mut random) + 12.0 * f32::from(faulty);
        let label = if labelled { format!(",{}", u8::from(faulty)) } else { String::new() };
        format!("{},{flow:.3},{:.3}{label}\n", minute(row), 900.0 + 20.0 * normal(&mut random))
    };
    let header = if labelled { "time,flow,speed,label\n" } else { "time,flow,speed\n" };
    let desk = Desk::new();
    desk.write("pump.csv", header.to_owned() + &(0..1_500).map(row).collect::<String>());
    desk
}

#[test]
fn the_recommended_threshold_does_in_score_what_was_promised() {
    let desk = Desk::new();
    desk.write("set.csv", desk.run("generate densities"));
    let tables =
        desk.tables("evaluate set.csv --detector iforest,lof --miss-cost 50 --sweep --csv");
    let [ranking, _, cheapest, sweep] = &tables[..] else { panic!("{tables:?}") };
    assert!(number(&ranking[1], "AUPRC") > number(&ranking[0], "AUPRC"), "{ranking:?}");
    for row in cheapest {
        let scored = desk.rows(&format!(
            "score set.csv --detector {} --threshold={}",
            row["detector"], row["threshold"]
        ));
        let flagged = scored.iter().filter(|row| row["anomaly"] == "1").count();
        assert_eq!(flagged as f64, number(row, "found") + number(row, "false"));
        assert_eq!(number(row, "cost"), number(row, "false") + 50.0 * number(row, "missed"));
        let mut own = sweep.iter().filter(|other| other["detector"] == row["detector"]);
        assert!(own.all(|other| number(other, "cost") >= number(row, "cost")));
    }
}

/// The flags on the last line of an evaluation.
fn cheapest(desk: &Desk, arguments: &str) -> String {
    let text = desk.run(&format!("evaluate {arguments}"));
    text.lines().last().unwrap().strip_prefix("cheapest: ").unwrap().to_owned()
}

#[test]
fn the_cheapest_flags_repeat_the_result_when_pasted() {
    let desk = Desk::new();
    let set = |seed| desk.run(&format!("generate irrelevant --seed {seed}"));
    desk.write("set.csv", set(0).replace("label", "truth"));
    desk.write("train.csv", set(1));
    let settings = "--detector iforest --columns x2,x3 --samples 2048 --trees 20 --seed 7";
    let flagged = |rows: Vec<Row>| rows.iter().filter(|row| row["anomaly"] == "1").count() as f64;
    for train in ["", " --train train.csv"] {
        let arguments = format!("set.csv {settings} --label-column truth{train}");
        let promised = &desk.tables(&format!("evaluate {arguments} --csv"))[2][0];
        let flags = cheapest(&desk, &arguments);
        let scored = if train.is_empty() {
            desk.rows(&format!("score set.csv {flags}"))
        } else {
            desk.run(&format!("fit train.csv --output model {flags}"));
            desk.rows("score set.csv --model model")
        };
        assert_eq!(flagged(scored), number(promised, "found") + number(promised, "false"));
    }
    let flags = cheapest(&desk, "set.csv --detector iqr --label-column truth --ignore x1*");
    assert!(flags.contains("--ignore='x1*'"), "{flags}");
}

#[test]
fn the_cheapest_flags_for_the_engine_keep_its_settings_and_no_secret() {
    let settings = "--set detection.score_threshold=0.99 --set broker.username=hidden";
    let flags = cheapest(&pump(true), &format!("pump.csv --stream --warmup 500 {settings}"));
    let kept = "--set=detection.score_threshold=0.99 --warmup=500 --set detection.score_threshold=";
    assert!(flags.starts_with(kept), "{flags}");
}

#[test]
fn the_engine_is_judged_by_events() {
    let desk = pump(true);
    let alarms = desk.rows("evaluate pump.csv --stream --warmup 500 --csv --report page.html");
    let as_set = &alarms[0];
    assert_eq!(["events found", "missed"].map(|name| number(as_set, name)), [1.0, 0.0]);
    assert!(
        number(as_set, "median delay (s)") <= 300.0 && number(as_set, "recall") > 0.8,
        "{as_set:?}"
    );
    assert!(alarms.iter().any(|row| row["false_alarm_every"] == "365d"));
    assert!(String::from_utf8(desk.read("page.html")).unwrap().contains("Precision and recall"));

    // The same verdicts as `replay` gives.
    let replayed = desk.rows("replay pump.csv --warmup 500");
    let is_raised = |row: &Row| row["alarm"] == "1" || row["sensor_fault"] == "1";
    let raised: Vec<i64> =
        (0..).zip(&replayed).filter(|(_, row)| is_raised(row)).map(|(nth, _)| nth).collect();
    let found = raised.iter().filter(|row| FAULT.contains(row)).count();
    assert!((number(as_set, "recall") - found as f64 / 40.0).abs() < 1e-3);
    let alarms = raised.chunk_by(|a, b| a + 1 == *b);
    let false_alarms = alarms.filter(|alarm| !alarm.iter().any(|row| FAULT.contains(row)));
    assert_eq!(number(as_set, "false alarms"), false_alarms.count() as f64);
}

#[test]
fn exported_feedback_serves_as_labels() {
    let desk = pump(true);
    let period =
        |asset, from, to, rest| format!("{asset},{},{},{rest}\n", minute(from), minute(to));
    let feedback = [
        "asset,start,end,label,fault\n".to_owned(),
        period("plant/pump", 700, 710, "0,"),
        period("plant/fan", 800, 900, "1,belt"),
        period("plant/pump", FAULT.start, FAULT.end - 1, "1,blocked inlet"),
    ];
    desk.write("feedback.csv", feedback.concat());
    for mode in ["--stream --warmup 500", "--detector zscore --top 20"] {
        let figures = |flags: &str| {
            let mut tables = desk.tables(&format!("evaluate pump.csv --csv {mode}{flags}"));
            tables[0][0].remove("seconds");
            tables
        };
        assert_eq!(figures(" --labels feedback.csv --asset plant/pump"), figures(""), "{mode}");
    }
    assert!(desk.refusal("evaluate pump.csv --stream --labels feedback.csv").contains("--asset"));
}

#[test]
fn injected_faults_are_sized_in_each_tags_unit() {
    let tags = pump(false).rows("evaluate pump.csv --inject --warmup 500 --csv");
    assert_eq!(tags.iter().map(|tag| &tag["tag"]).collect::<Vec<_>>(), ["flow", "speed"]);
    for (tag, noise) in tags.iter().zip([1.0, 20.0]) {
        let [shift, spike] = ["shift down", "spike up"].map(|fault| number(tag, fault) / noise);
        assert!(0.5 < shift && shift < spike && spike < 20.0, "{tag:?}");
    }
}

#[test]
fn a_counters_faults_are_those_of_its_rate_and_text_is_not_tried() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let (mut table, mut total) = ("time,parts,recipe\n".to_owned(), 0.0);
    for row in 0..1_500 {
        total += 60.0 * f64::from(10.0 + 0.5 * normal(&mut random));
        table += &format!("{},{total:.0},{}\n", minute(row), ["rye", "oat"][row as usize / 20 % 2]);
    }
    let desk = Desk::new();
    desk.write("line.csv", table);
    let tags = desk.rows("evaluate line.csv --inject --warmup 500 --csv --report page.html");
    let [parts] = &tags[..] else { panic!("{tags:?}") };
    assert_eq!(parts["unit"], "counts a second");
    for fault in ["shift up", "shift down", "spike up", "spike down"] {
        assert!((0.25..8.0).contains(&number(parts, fault)), "{parts:?}");
    }
    assert!(String::from_utf8(desk.read("page.html")).unwrap().contains("watched by its rate"));
}

#[test]
fn what_cannot_be_evaluated_is_explained() {
    let desk = pump(false);
    desk.write("calm.csv", "flow,label\n1,0\n2,0\n3,0\n");
    desk.write("signs.csv", "flow,label\n1,1\n2,-1\n3,1\n");
    for (arguments, cause) in [
        ("pump.csv", "--inject"),
        ("pump.csv --stream", "--inject"),
        ("pump.csv --inject --warmup 1490", "too short"),
        ("pump.csv --labels calm.csv", "`start`"),
        ("calm.csv", "none of the rows"),
        ("calm.csv --miss-cost 0", "above 0"),
        ("signs.csv", "all of the rows"),
    ] {
        let refusal = desk.refusal(&format!("evaluate {arguments}"));
        assert!(refusal.contains(cause), "{arguments}: {refusal}");
    }
}
