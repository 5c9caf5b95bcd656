//! `fit` and `score`.

use std::io::Read;
use std::process::Stdio;

use isowatch::detectors::Kind;
use isowatch::offline::generate::normal;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use crate::support::{Desk, Row, number, stdout_of};

const HEADER: &str = "flow,pressure,recipe,hours\n";

/// Rows of a healthy machine. `hours` is too far from zero for 32 bits to hold its noise.
fn healthy(rows: usize, seed: u64) -> String {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let row = |row: usize| {
        let [a, b, c] = [(); 3].map(|()| f64::from(normal(&mut random)));
        format!(
            "{:.3},{:.4},{},{:.3}\n",
            50.0 + 2.0 * a,
            3.0 + 0.1 * b,
            ["rye", "rye", "wheat"][row % 3],
            1e8 + c
        )
    };
    [HEADER.to_owned()].into_iter().chain((0..rows).map(row)).collect()
}

/// A desk with `healthy.csv`, and `model` fitted on it.
fn fitted() -> Desk {
    let desk = Desk::new();
    desk.write("healthy.csv", healthy(2_000, 1));
    desk.run("fit healthy.csv --output model");
    desk
}

fn column<'a>(rows: &'a [Row], name: &str) -> Vec<&'a str> {
    rows.iter().map(|row| row[name].as_str()).collect()
}

fn flagged(rows: &[Row]) -> usize {
    rows.iter().filter(|row| row["anomaly"] == "1").count()
}

#[test]
fn by_default_every_detector_passes_clean_rows_and_flags_far_ones() {
    let desk = Desk::new();
    desk.write("rows.csv", healthy(600, 1) + "50,4.2,rye,100000000\n50,3,rye,100000012\n");
    for kind in Kind::all() {
        let rows = desk.rows(&format!("score rows.csv --detector {kind}"));
        assert!(flagged(&rows[..600]) <= 1, "{kind}");
        assert_eq!(column(&rows[600..], "cause"), ["pressure", "hours"], "{kind}");
        assert!(
            rows[600]["explanation"].starts_with("pressure 4.2, usually 2.7"),
            "{:?}",
            rows[600]
        );
    }
}

#[test]
fn a_saved_model_scores_as_the_fresh_one_and_is_quiet_on_new_clean_rows() {
    let desk = fitted();
    assert_eq!(desk.run("score healthy.csv --model model"), desk.run("score healthy.csv"));
    desk.write("new.csv", healthy(5_000, 2));
    assert!(flagged(&desk.rows("score new.csv --model model")) <= 1);
}

#[test]
fn columns_match_by_name_or_else_by_position() {
    let desk = fitted();
    let score = |table: &str| {
        desk.write("new.csv", table);
        desk.run("score new.csv --model model")
    };
    let plain = score(&format!("{HEADER}51,3.1,rye,100000000\n70,3,wheat,100000001\n"));
    assert_eq!(
        score("hours,extra,Recipe,PRESSURE,flow\n100000000,7,Rye,3.1,51\n100000001,8,wheat,3,70\n"),
        plain
    );
    assert_eq!(score("51,3.1,rye,100000000\n70,3,wheat,100000001\n"), plain);

    desk.write("new.csv", "flow,recipe\n50,rye\n");
    assert!(desk.refusal("score new.csv --model model").contains("lacks: hours, pressure"));
    desk.write("new.csv", "50,3\n51,3\n");
    assert!(desk.refusal("score new.csv --model model").contains("4 columns, but it has 2"));
}

#[test]
fn the_order_of_the_columns_changes_no_score() {
    let (desk, table) = (Desk::new(), healthy(300, 1));
    let reverse = |line: &str| line.rsplit(',').collect::<Vec<_>>().join(",") + "\n";
    desk.write("reversed.csv", table.lines().map(reverse).collect::<String>());
    desk.write("plain.csv", table);
    assert!(desk.run("score reversed.csv") == desk.run("score plain.csv"));
}

#[test]
fn gaps_and_new_categories_are_scored() {
    let desk = fitted();
    let rows = "50,,rye,\n90,,,\n50,3,=spelt,100000000\nNaN,NaN,,NaN\n";
    desk.write("new.csv", format!("{HEADER}{rows}"));
    let rows = desk.rows("score new.csv --model model");
    assert_eq!(column(&rows, "anomaly"), ["0", "1", "1", "1"]);
    assert_eq!(column(&rows, "cause"), ["", "flow", "recipe", ""]);
    assert!(rows[2]["explanation"].contains("never seen"));
    assert_eq!(number(&rows[3], "score"), 1.0);

    // A column that is there, but empty throughout, is no missing column.
    desk.write("new.csv", format!("{HEADER}50,,,100000000\n"));
    assert_eq!(flagged(&desk.rows("score new.csv --model model")), 0);
}

#[test]
fn a_threshold_changes_the_flags_and_no_score() {
    let desk = fitted();
    let score = |flags: &str| desk.rows(&format!("score healthy.csv {flags}"));
    let plain = score("--model model");
    let mut sorted: Vec<f64> = plain.iter().map(|row| number(row, "score")).collect();
    sorted.sort_by(f64::total_cmp);
    let above = |threshold: f64| sorted.iter().filter(|&&score| score > threshold).count();
    let median = |sorted: &[f64]| sorted[999].midpoint(sorted[1_000]);
    let mut deviations: Vec<f64> =
        sorted.iter().map(|score| (score - median(&sorted)).abs()).collect();
    deviations.sort_by(f64::total_cmp);

    desk.run("fit healthy.csv --output tenth --contamination 0.1");
    for (flags, expected) in [
        ("--contamination 0.05", 100),
        ("--contamination 0", 0),
        ("--contamination 1", 2_000),
        ("--model tenth", 200),
        ("--model tenth --contamination 0.02", 40),
        ("--model tenth --threshold 0.55", above(0.55)),
        ("--contamination 0.3 --threshold 0.6", above(0.6)),
        ("--robust", above(median(&sorted) + 3.0 * 1.4826 * median(&deviations))),
    ] {
        let rows = score(flags);
        assert_eq!(flagged(&rows), expected, "{flags}");
        assert_eq!(column(&rows, "score"), column(&plain, "score"), "{flags}");
        assert!(
            rows.iter().all(|row| (row["anomaly"] == "1") != row["explanation"].is_empty()),
            "{flags}"
        );
    }
    assert!(desk.refusal("score healthy.csv --contamination 5").contains("from 0 to 1"));
}

#[test]
fn the_running_z_score_sees_only_earlier_rows() {
    let desk = Desk::new();
    desk.write("start.csv", healthy(100, 1));
    desk.write("all.csv", healthy(100, 1) + "80,3,rye,100000000\n");
    let [start, all] = ["start", "all"]
        .map(|name| desk.rows(&format!("score {name}.csv --detector zscore --stream")));
    let same = |(a, b): (&Row, &Row)| (number(a, "score") - number(b, "score")).abs() < 1e-5;
    assert!(start.iter().zip(&all).skip(30).all(same));
    assert_eq!((&*all[0]["score"], flagged(&all), &*all[100]["cause"]), ("", 1, "flow"));
}

#[test]
fn threads_do_not_change_the_result_and_a_closed_pipe_ends_quietly() {
    let desk = Desk::new();
    desk.write("large.csv", healthy(12_000, 3));
    let score = || desk.command("score large.csv --contamination 0.01");
    let [one, five] =
        ["1", "5"].map(|threads| stdout_of(score().env("RAYON_NUM_THREADS", threads)));
    assert!(one == five);

    let mut child = score().stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    let ended = child.wait_with_output().unwrap();
    assert!(ended.status.success() && !String::from_utf8_lossy(&ended.stderr).contains("pipe"));
}

#[test]
fn other_files_damaged_models_and_newer_ones_are_refused() {
    let desk = fitted();
    let model = desk.read("model");
    let changed = |place: usize| {
        let mut bytes = model.clone();
        bytes[place] += 1;
        bytes
    };
    let version = b"isowatch model\n".len();
    for (bytes, cause) in [
        (HEADER.into(), "not an isowatch model"),
        (model[..model.len() / 2].into(), "damaged"),
        (changed(version + 10), "damaged"),
        (changed(version), "format 3"),
    ] {
        desk.write("bad", bytes);
        assert!(desk.refusal("score healthy.csv --model bad").contains(cause), "{cause}");
    }
    assert!(desk.refusal("fit healthy.csv --output ./healthy.csv").contains("overwritten"));
    assert!(desk.refusal("score healthy.csv --model model --trees 5").contains("--trees"));
}

#[test]
fn the_report_explains_flagged_rows() {
    let desk = fitted();
    desk.write("new.csv", healthy(50, 2) + "90,3,rye,100000000\n");
    desk.run("score new.csv --model model --report page.html");
    let page = String::from_utf8(desk.read("page.html")).unwrap();
    assert!(page.contains("Training rows") && page.contains("flow 90, usually"));
}

#[test]
fn the_furthest_row_is_the_strangest_and_the_score_alone_decides_the_flag() {
    let desk = Desk::new();
    desk.write("healthy.csv", healthy(400, 1));
    let odd = ["10000,3,rye", "150,3,rye", "50,3,spelt", "50,3,wheat"];
    desk.write("new.csv", healthy(50, 2) + &odd.map(|row| format!("{row},100000000\n")).concat());
    for kind in Kind::all() {
        desk.run(&format!("fit healthy.csv --output model --detector {kind}"));
        let rows = desk.rows("score new.csv --model model");
        let scores: Vec<f64> = rows.iter().map(|row| number(row, "score")).collect();
        let highest_usual = scores[..50].iter().copied().fold(scores[53], f64::max);
        assert!(scores[50] > scores[51].max(scores[52]), "{kind}: {scores:?}");
        assert!(scores[51].min(scores[52]) > highest_usual, "{kind}: {scores:?}");
        assert_eq!(column(&rows[50..], "anomaly"), ["1", "1", "1", "0"], "{kind}");
    }
    let rows = desk.rows("score new.csv --contamination 0.02");
    assert_eq!((flagged(&rows), &*rows[50]["anomaly"]), (1, "1"));
}

#[test]
fn the_report_lists_the_strangest_row_first_even_if_none_is_flagged() {
    let desk = fitted();
    let report = |table: String| {
        desk.write("new.csv", table);
        desk.run("score new.csv --model model --report page.html");
        String::from_utf8(desk.read("page.html")).unwrap()
    };
    let page = report(healthy(50, 2) + "70,3.9,rye,100000009\n10000,3,rye,100000000\n");
    assert!(page.find("flow 10000").unwrap() < page.find("flow 70").unwrap());
    let past_threshold =
        page.rsplit_once("bars flagged").unwrap().1.split_once("</svg>").unwrap().0;
    assert_eq!(past_threshold.matches("<rect").count(), 2);
    assert_eq!(report(healthy(50, 2)).matches("not flagged").count(), 10);
}

#[test]
fn an_explanation_has_the_digits_that_tell_its_numbers_apart() {
    let desk = Desk::new();
    let speeds: String = (0..300).map(|row| format!("1480.2{}\n", row % 3)).collect();
    desk.write("speed.csv", format!("speed\n{speeds}1480.43\n"));
    let rows = desk.rows("score speed.csv");
    assert_eq!(rows[300]["explanation"], "speed 1480.43, usually 1480.2 to 1480.22");
}
