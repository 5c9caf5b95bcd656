//! In files, distinct series stay apart, bad values are missing, and only measurements are tags.

use std::collections::BTreeSet;

use isowatch::engine::Time;
use isowatch::ingest::file::{FileOptions, Table, Values};
use serde_json::Value;

use super::files::{readings, refusal, stream, table};
use crate::support::{Desk, number, repository};

/// A table's readings, each from the seconds of its time on.
fn brief(content: &str) -> Vec<String> {
    readings(content).iter().map(|line| line[17..].to_owned()).collect()
}

fn report(content: &str) -> String {
    stream(content, &FileOptions::default()).unwrap().1.to_string()
}

fn rows(header: &str, count: usize, row: impl Fn(usize) -> String) -> String {
    (0..count).fold(format!("{header}\n"), |all, n| all + &row(n) + "\n")
}

/// The files of `tests/data/exports`, whose expectations are model-labelled.
#[test]
fn every_recorded_export_is_understood() {
    let folder = repository("tests/data/exports");
    for line in include_str!("../../data/exports/cases.jsonl").lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let content = std::fs::read(folder.join(case["file"].as_str().unwrap())).unwrap();
        let (lines, mut report) = stream(content, &FileOptions::default()).unwrap();
        let word = |line: &String, at| line.split(' ').nth(at).unwrap().to_owned();
        let time = |text: Value| serde_json::from_value::<Time>(text).unwrap();
        assert_eq!(case["rows"], lines.len(), "{case}");
        for (key, line) in [("first", &lines[0]), ("last", lines.last().unwrap())] {
            assert_eq!(time(word(line, 0).into()), time(case[key].clone()), "{case}");
        }
        let assets: BTreeSet<_> = lines.iter().map(|line| word(line, 1)).collect();
        assert_eq!(case["assets"], assets.len(), "{case}");
        report.used.sort();
        assert!(
            case["tags"] == report.used.len() || case["tags"] == Value::from(report.used),
            "{case}"
        );
    }
}

#[test]
fn names_keep_their_letters_in_any_encoding() {
    for (encoding, name) in
        [(encoding_rs::WINDOWS_1251, "Давление масла"), (encoding_rs::SHIFT_JIS, "モーターの温度")]
    {
        let content = format!("time,{name}\n1,2\n");
        assert!(
            stream(encoding.encode(&content).0, &FileOptions::default()).unwrap().1.used == [name]
        );
    }
    let options = FileOptions { encoding: Some(encoding_rs::KOI8_R), ..FileOptions::default() };
    assert_eq!(stream(b"time,T\xfcr\n1,2\n", &options).unwrap().1.used, ["TЭr"]);
    let early = rows("time,tag,value", 30_000, |n| format!("{n},flow,1"));
    let late = [early.as_bytes(), b"1,\xc4\xe0,1\n1,\xd1\xea,2\n"].concat();
    assert_eq!(stream(late, &FileOptions::default()).unwrap().1.used.len(), 3);
}

#[test]
fn every_column_that_tells_rows_apart_is_part_of_a_name() {
    let wide = "time,hall,machine,x\n1,p,m,1\n1,q,m,2\n1,p,n,3\n1,q,n,4\n";
    assert_eq!(brief(wide), ["01Z p/m: x=1", "01Z q/m: x=2", "01Z p/n: x=3", "01Z q/n: x=4"]);
    assert_eq!(brief(&wide.replace("machine", "cell")), brief(wide));
    let in_turn = "time,line,x,y\n1,p,1,1\n2,q,2,2\n3,p,3,3\n";
    assert_eq!(brief(in_turn)[1], "02Z q: x=2 y=2");
    let one_line_each = "time,line,machine,x\n1,p,m,1\n1,q,n,2\n";
    assert_eq!(brief(one_line_each), ["01Z m: x=1", "01Z n: x=2"]);
    let phases = "time,tag,phase,value\n1,amps,L1,1\n1,amps,L2,2\n2,amps,L1,3\n2,amps,L2,4\n";
    assert_eq!(brief(phases)[1], "02Z pump: amps/L1=3 amps/L2=4");
}

#[test]
fn series_that_follow_each_other_far_down_a_file_are_told_apart_or_reported() {
    let hall = |n: usize| ["p", "q"][n / 1500];
    let long = rows("time,tag,hall,value", 3000, |n| format!("{},x,{},{n}", n % 1500, hall(n)));
    assert_eq!(brief(&long)[..2], ["00Z p: x=0", "00Z q: x=1500"]);
    let wide = rows("time,hall,x,y", 3000, |n| format!("{},{},1,2", n % 1500, hall(n)));
    assert!(report(&wide).contains("line 1502: if hall tells machines apart"));
    let batches =
        rows("time,tag,lot,value", 3000, |n| format!("{},x,{},{n}", n - n / 1500, hall(n)));
    assert!(brief(&batches).iter().all(|line| line.contains("pump:")));
    assert!(report(&batches).contains("Further values of one tag at one time, read in turn: 1,"));
}

#[test]
fn each_tag_takes_the_times_of_its_own_column() {
    let expected = [
        "01Z pump: a=1",
        "02Z pump: a=(1) b=5",
        "03Z pump: a=2 b=(5)",
        "04Z pump: a=(2) b=6",
        "05Z pump: a=3 b=(6)",
    ];
    assert_eq!(brief("Time,a,Time,b\n1,1,2,5\n3,2,4,6\n5,3,,\n"), expected);
    let at = |second| format!("2024-01-31 10:00:0{second}");
    let after = format!(
        "a,a time,b,b time\n1,{},5,{}\n2,{},6,{}\n3,{}\n",
        at(1),
        at(2),
        at(3),
        at(4),
        at(5)
    );
    assert_eq!(brief(&after), expected);
    assert_eq!(table(&after).unwrap().rows, 5);
}

#[test]
fn a_value_of_bad_quality_is_missing_and_its_quality_is_no_tag() {
    for (header, good, bad) in [
        ("x,x_quality,y", "1,Good,2", "9,Bad,2"),
        ("x,Status,y,Status", "1,192,2,192", "9,24,2,192"),
        ("x,y,x.StatusCode,y.StatusCode", "1,2,0,0", "9,2,2147483648,0"),
        ("x,Sts_00,y,Sts_01", "1,,2,", "9,E,2,"),
        ("x,xValid,y", "1,true,2", "9,false,2"),
    ] {
        let lines = brief(&format!("time,{header}\n1,{good}\n2,{bad}\n3,{good}\n"));
        assert_eq!(
            lines,
            ["01Z pump: x=1 y=2", "02Z pump: x=NaN y=2", "03Z pump: x=1 y=2"],
            "{header}"
        );
    }
    assert_eq!(brief("time,x,y,quality\n1,1,2,192\n2,1,2,0\n")[1], "02Z pump: x=NaN y=NaN");
    for (name, good, bad) in [
        ("Validity", "1", "0"),
        ("Status", "", "E"),
        ("Quality", "0xC0", "0x18"),
        ("Questionable", "False", "True"),
    ] {
        let lines =
            brief(&format!("time,tag,value,{name}\n1,x,1,{good}\n2,x,9,{bad}\n3,x,1,{good}\n"));
        assert_eq!(lines, ["01Z pump: x=1", "02Z pump: x=NaN", "03Z pump: x=1"], "{name}");
    }
}

#[test]
fn a_measured_quality_and_a_machines_status_condemn_nothing() {
    assert_eq!(
        brief("time,quality,status,x\n1,97,0,1\n2,0,3,2\n")[1],
        "02Z pump: quality=0 status=3 x=2"
    );
    assert_eq!(brief("time,status,x,y\n1,OK,1,1\n2,Fault,2,2\n")[1], "02Z pump: x=2 y=2");
    assert_eq!(
        table("size,quality\n1,good\n2,bad\n").unwrap().features[0].values,
        Values::Numbers(vec![1.0, 2.0])
    );
}

#[test]
fn columns_that_only_look_like_a_quality_lose_no_values() {
    let status = rows("time,x,status", 5, |n| format!("{n},1.5,{}", [1, 192, 0, 4, 8][n]));
    assert_eq!(brief(&status)[3], "03Z pump: status=4 x=1.5");
    for (other, last) in [("oee", "oee=0.5 quality=0.9"), ("x", "quality=0.9 x=0.5")] {
        let share = |n| if n < 1100 { 1.0 } else { 0.9 };
        let content =
            rows(&format!("time,{other},quality"), 1101, |n| format!("{n},0.5,{}", share(n)));
        assert_eq!(brief(&content)[1100], format!("20Z pump: {last}"));
    }
    for name in ["quality", "success"] {
        let parts = rows(&format!("time,x,{name}"), 5, |n| format!("{n},1.5,{}", u8::from(n > 2)));
        assert_eq!(
            brief(&parts)[2..4],
            [format!("02Z pump: {name}=0 x=1.5"), format!("03Z pump: {name}=1 x=1.5")]
        );
    }
    let faults = "time,x,x_status,y\n1,1,OK,2\n2,3,Fault,4\n3,1,OK,2\n";
    assert_eq!(brief(faults)[1], "02Z pump: x=3 y=4");
    for (name, code) in [("qc", 2), ("Validity", 0)] {
        let long = rows(&format!("time,tag,value,{name}"), 3, |n| format!("{n},x,1.5,{code}"));
        assert_eq!(brief(&long)[1], "01Z pump: x=1.5", "{name}");
    }
}

#[test]
fn columns_that_only_look_like_a_time_are_tags() {
    let used = |content: String| stream(content, &FileOptions::default()).unwrap().1.used;
    let totals = rows("time,day,month,year,Tag", 30, |n| {
        format!("2024-01-31 00:{n:02},{},{},{},{}", 3 * n, 300 + n * n, 9000 + n * n, n * 97 % 500)
    });
    assert_eq!(used(totals), ["day", "month", "year", "Tag"]);
    let meter = rows("energy_wh,x", 30, |n| format!("{},1.5", 1_500_000_000 + 1000 * n + n * n));
    assert_eq!(used(meter), ["energy_wh", "x"]);
    let timers = rows("time,elapsed,ms", 60, |n| {
        format!("2024-01-31 00:00:{n:02},{},{}", n % 20, n * 397 % 900)
    });
    assert_eq!(used(timers), ["elapsed", "ms"]);
    let clocks = rows("time,elapsed,ms,x", 60, |n| {
        format!("2024-01-31 00:00:{:02},{},{},1.5", n / 2, 500 * n, n % 2 * 500)
    });
    assert_eq!(used(clocks), ["x"]);
}

#[test]
fn a_row_with_a_start_and_an_end_is_one_reading() {
    let cycles = rows("start,weight,end,temp", 3, |n| {
        format!("2024-01-31 00:0{n}:00,1.5,2024-01-31 00:0{n}:30,{n}")
    });
    assert_eq!(brief(&cycles), [0, 1, 2].map(|n| format!("00Z pump: temp={n} weight=1.5")));
}

#[test]
fn times_and_counts_of_rows_are_no_tags_unless_a_model_has_them() {
    let content = rows("Lfd,time,Scan No,unix,serial day,hour,parts,x", 30, |n| {
        let day = 45_322.0 + n as f64 / 1440.0;
        format!(
            "{n},2024-01-31 00:{n:02},{n},{},{day},0,{},{}",
            1_706_659_200 + 60 * n,
            3 * n,
            n % 7
        )
    });
    assert_eq!(stream(&content, &FileOptions::default()).unwrap().1.used, ["parts", "x"]);
    let desk = Desk::new();
    desk.write("a.csv", &content);
    let table = Table::read_for_model(
        &desk.path().join("a.csv"),
        &FileOptions::default(),
        &["unix", "Scan No"],
        &[],
    );
    assert_eq!(table.unwrap().report.used, ["Scan No", "unix", "parts", "x"]);
    for (content, known) in [
        (rows("total,x", 30, |n| format!("{},1", 1_500_000_000 + n)), ["total", "x"]),
        (rows("time,side,x", 30, |n| format!("{n},{},1.5", ["p", "q"][n % 2])), ["side", "x"]),
    ] {
        desk.write("a.csv", content);
        let table =
            Table::read_for_model(&desk.path().join("a.csv"), &FileOptions::default(), &known, &[]);
        assert_eq!(table.unwrap().report.used, known);
    }
}

#[test]
fn a_table_that_is_not_understood_is_refused_with_the_cause() {
    let only_counts = rows("Zeile,reading", 30, |n| format!("{n},{n} furlongs"));
    assert!(refusal(&only_counts).contains("Zeile (counts the rows)"));
    let odd_times = rows("Moment,x", 30, |n| format!("2024-W05-3 10:{n:02},{}", n % 3));
    assert!(refusal(&odd_times).contains("not read as a time"));
    let wide = format!("{}\n{}\n", ["a"; 20_000].join(","), ["1"; 20_000].join(","));
    assert!(refusal(&wide).ends_with("line 1 has 20000 cells, and a table may have 16384 columns"));
}

#[test]
fn a_ring_is_put_in_order_wherever_it_wraps_and_a_clock_that_was_set_back_is_not() {
    let ring = rows("Record,time,x", 3000, |n| format!("{0},{0},{1}", (n + 500) % 3000 + 7, n % 5));
    assert!(readings(&ring).is_sorted());
    let set_back = rows("time,x", 100, |n| format!("{},1", if n < 50 { 5000 + n } else { n }));
    assert!(!readings(&set_back).is_sorted());
}

#[test]
fn a_scaled_unit_is_converted() {
    assert_eq!(
        brief("time,x\n1,950 W\n2,1.5 kW\n3,500 mW\n")[1..],
        ["02Z pump: x=1500", "03Z pump: x=0.5"]
    );
}

#[test]
fn rows_are_found_in_whatever_wraps_them() {
    for content in [
        r#"{"count":2,"time":9,"result":{"rows":[{"time":1,"x":5},{"time":2,"x":6}]}}"#,
        "{\"page\":1,\"data\":[{\"time\":1,\"x\":5}]}\n{\"page\":2,\"data\":[{\"time\":2,\"x\":6}]}",
        r#"{"units":{"x":"bar"},"hourly":{"time":[1,2],"x":[5,6]}}"#,
        r#"{"results":[{"id":0,"series":[{"name":"m","columns":["time","x"],"values":[[1,5],[2,6]]}]}]}"#,
    ] {
        assert_eq!(brief(content), ["01Z pump: x=5", "02Z pump: x=6"], "{content}");
    }
    let series = r#"[{"tag":"a","points":[{"time":1,"value":5}]},{"tag":"b","points":[{"time":1,"value":6}]}]"#;
    let by_key = r#"{"a":[{"ts":1,"value":5}],"b":[{"ts":1,"value":6}]}"#;
    let by_label = r#"{"result":[{"metric":{"job":"a"},"values":[[1773480001,"5"],[1773480002,"5"]]},
        {"metric":{"job":"b"},"values":[[1773480001,"6"],[1773480002,"6"]]}]}"#;
    for content in [series, by_key, &by_label.replace('\n', "")] {
        assert_eq!(brief(content)[0], "01Z pump: a=5 b=6", "{content}");
    }
    assert_eq!(brief(r#"{"time":1,"x":5,"fans":[{"y":6}]}"#), ["01Z pump: fans/0/y=6 x=5"]);
    let cycles = "{\"ts\":1,\"cycle_time\":[5,6]}\n".repeat(2);
    assert_eq!(brief(&cycles)[0], "01Z pump: cycle_time/0=5 cycle_time/1=6");
}

#[test]
fn a_null_names_no_asset() {
    let content = "{\"time\":1,\"machine\":\"m\",\"x\":1}\n{\"time\":2,\"machine\":null,\"x\":2}";
    assert_eq!(brief(content), ["01Z m: x=1", "02Z pump: x=2"]);
    assert!(report(content).contains("Rows that name no asset: 1"));
}

#[test]
fn a_merged_cell_names_every_row_that_it_spans() {
    let (lines, _) =
        stream(include_bytes!("../../data/merged.xlsx"), &FileOptions::default()).unwrap();
    let assets: Vec<_> = lines.iter().map(|line| line.split(' ').nth(1).unwrap()).collect();
    assert_eq!(assets, ["press:", "press:", "press:", "saw:", "saw:", "saw:"]);
}

#[test]
fn one_long_text_in_many_cells_is_refused_before_it_is_copied() {
    let error =
        stream(include_bytes!("../../data/shared-text.xlsx"), &FileOptions::default()).unwrap_err();
    assert!(
        error.to_string().ends_with("row 1 of the sheet \"Log\" holds over 4 MiB of text"),
        "{error}"
    );
}

#[test]
fn a_sheet_that_would_fill_the_disk_or_mix_its_rows_is_refused() {
    for (workbook, cause) in [
        (&include_bytes!("../../data/swelling.xlsx")[..], "over 500 times the size of its file"),
        (include_bytes!("../../data/unordered.xlsx"), "stored out of order"),
    ] {
        let error = stream(workbook, &FileOptions::default()).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn names_that_take_turns_or_start_the_time_again_tell_series_apart_but_shifts_do_not() {
    let turns = |name: &str| {
        rows(&format!("time,{name},x,y"), 20, |n| format!("{n},{},1.5,2", ["p", "q"][n % 2]))
    };
    assert_eq!(brief(&turns("pump"))[1], "01Z q: x=1.5 y=2");
    assert_eq!(brief(&turns("shift"))[1], "01Z pump: x=1.5 y=2");
    assert_eq!(brief(&(turns("pump") + ",,,\nTotal,,30,40\n")), brief(&turns("pump")));
    for name in ["note", "inverter"] {
        let rarely = rows(&format!("time,{name},x,y"), 60, |n| {
            format!("{n},{},1.5,2", if n == 30 { "standby" } else { "normal" })
        });
        assert!(brief(&rarely).iter().all(|line| line.contains("pump:")), "{name}");
    }
    let blocks = rows("time,what,val", 20, |n| {
        format!("{},{},{}", 2 * (n % 10) + n / 10, ["a", "b"][n / 10], n / 10)
    });
    assert_eq!(brief(&blocks)[1], "01Z pump: a=(0) b=1");
    let numbered = rows("time,boiler,x", 20, |n| format!("{},{},1.5", n / 2, n % 2));
    assert!(report(&numbered).contains("if boiler numbers machines"));
}

#[test]
fn a_time_is_read_whatever_columns_it_is_spread_over() {
    for (header, first, second) in [
        ("Date,Time", "20240131,80000", "20240131,90000"),
        ("Date,Hour", "2024-01-31,8", "2024-01-31,9"),
        ("Jahr,Monat,Tag,Stunde", "2024,1,31,8", "2024,1,31,9"),
        ("Date,Time,NanoSec", "2024-01-31,08:00:00,0", "2024-01-31,09:00:00,0"),
        ("t_stamp", "1706688000000", "1706691600000"),
        ("logged", "1706688000", "1706691600"),
        ("Timestamp", "133511616000000000", "133511652000000000"),
        ("Timestamp", "638422848000000000", "638422884000000000"),
    ] {
        let lines = readings(&format!("{header},x\n{first},1\n{second},2\n"));
        assert_eq!(
            lines,
            ["2024-01-31T08:00:00Z pump: x=1", "2024-01-31T09:00:00Z pump: x=2"],
            "{header}"
        );
    }
    assert!(refusal("tag,2024-01-30,2024-01-31\na,1,2\nb,3,4\n").contains("named by times"));
}

#[test]
fn a_long_table_may_have_a_column_of_values_for_each_type() {
    let content = "tagid,intvalue,floatvalue,time\n1,5,,1\n2,,6.5,1\n1,7,,2\n2,,8.5,2\n";
    assert_eq!(brief(content), ["01Z pump: 1=5 2=6.5", "02Z pump: 1=7 2=8.5"]);
}

#[test]
fn a_row_of_bad_quality_is_not_flagged() {
    let quality = |n| if n == 20 { 0 } else { 192 };
    let wide = rows("time,x,quality", 40, |n| format!("{n},{},{}", n % 7, quality(n)));
    let long = rows("time,tag,value,quality", 40, |n| format!("{n},x,{},{}", n % 7, quality(n)));
    for content in [wide, long] {
        let desk = Desk::new();
        desk.write("a.csv", content);
        let row = &desk.rows("score a.csv")[20];
        assert_eq!([number(row, "score"), number(row, "anomaly")], [0.0, 0.0]);
    }
}
