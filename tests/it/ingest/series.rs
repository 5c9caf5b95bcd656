//! In messages, distinct series stay apart, bad values are missing, and only measurements are tags.

use super::Rig;

/// Sends each case's payloads in turn on one topic, and checks the samples of the last.
#[track_caller]
fn check(topic: &str, cases: &[(&[&str], &str)]) {
    let mut wrong = Vec::new();
    for (payloads, expected) in cases {
        let mut rig = Rig::new();
        let samples: Vec<_> = payloads.iter().map(|payload| rig.samples(topic, payload)).collect();
        if samples.last().unwrap() != expected {
            wrong.push(format!("{payloads:?} gave {:?}", samples.last().unwrap()));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
#[rustfmt::skip]
fn items_of_one_moment_are_told_apart_by_what_differs() {
    let phases = r#"[{"phase":1,"amps":3},{"phase":2,"amps":4}]"#;
    check("a/p", &[
        (&[phases], "a/p|amps/phase=1=3 a/p|amps/phase=2=4"),
        (&[phases, r#"[{"phase":2,"amps":5}]"#], "a/p|amps/phase=2=5"),
        (&[r#"[{"room":"m","x":1},{"room":"n","x":2}]"#], "a/p/m|x=1 a/p/n|x=2"),
        (&[r#"[{"name":"x","unit":"A","value":1},{"name":"x","unit":"V","value":2}]"#], "a/p|x/A=1 a/p|x/V=2"),
        (&[r#"[{"meta":{"ch":"m"},"value":1},{"meta":{"ch":"n"},"value":2}]"#], "a/p|value/m=1 a/p|value/n=2"),
        (&[r#"[{"pointName":"m","pointValue":1},{"pointName":"n","pointValue":2}]"#], "a/p|m=1 a/p|n=2"),
        (&[r#"{"io":[{"name":"m","value":1,"ts":1773480001},{"name":"n","value":2,"ts":1773480002}]}"#], "a/p|io/m=1 a/p|io/n=2"),
        (&[r#"[{"code":"m","value":1,"ts":1773480001},{"code":"n","value":2,"ts":1773480002}]"#], "a/p|value/m=1 a/p|value/n=2"),
        (&[r#"{"io":[{"pointName":"m","value":1}]}"#, r#"{"io":[{"pointName":"n","value":2}]}"#], "a/p|io/0/n=2"),
        (&[r#"{"temp":1,"data":{"temp":2,"x":3}}"#], "a/p|temp=1 a/p|data/temp=2 a/p|x=3"),
        (&[r#"[{"msgId":1,"note":"m","x":1},{"msgId":2,"note":"n","x":2}]"#], "a/p|x=1 a/p|x=2"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_second_series_on_a_topic_never_joins_the_first_which_keeps_its_name() {
    let amps = r#"{"value":1,"unit":"A"}"#;
    let press = r#"{"line":"A","machine":"press","x":1}"#;
    check("a/b/c", &[
        (&[amps, r#"{"value":2,"unit":"V"}"#], "a/b|c/V=2"),
        (&[amps, r#"{"value":2,"unit":"V"}"#, amps], "a/b|c=1"),
        (&[r#"{"type":"temperature","value":1}"#, r#"{"type":"humidity","value":2}"#], "a/b|c/humidity=2"),
        (&[r#"{"type":"int","value":1}"#, r#"{"type":"float","value":2}"#], "a/b|c=2"),
        (&[r#"{"tagPath":"m","value":1}"#, r#"{"tagPath":"n","value":2}"#], "a/b|c/n=2"),
        (&[r#"{"tagName":"m","dataValue":1}"#, r#"{"tagName":"n","dataValue":2}"#], "a/b/c|n=2"),
        (&[r#"{"tag":"m","values":[{"value":1}]}"#, r#"{"tag":"n","values":[{"value":2}]}"#], "a/b|c/n=2"),
        (&[r#"{"device":"m","values":[{"value":1}]}"#, r#"{"device":"n","values":[{"value":2}]}"#], "a/b/c/n|c=2"),
        (&[press, r#"{"line":"B","machine":"press","x":2}"#], "a/b/c/B|x=2"),
        (&[press, r#"{"line":"B","machine":"press","x":2}"#, press], "a/b/c|x=1"),
        (&[r#"{"inverter":"normal","itemName":"m","x":1}"#, r#"{"inverter":"standby","itemName":"n","x":2}"#], "a/b/c|x=2"),
        (&["m,type=heat value=1\nm,type=flow value=2"], "a/b/c|m/value=1 a/b/c|m/flow/value=2"),
        (&["m,type=coil x=1\nm,type=input y=2"], "a/b/c|m/x=1 a/b/c|m/y=2"),
    ]);
}

#[test]
fn keys_in_another_encoding_that_read_the_same_are_rejected() {
    let payload = b"{\"\xc4\xe0\":1,\"\xd1\xea\":2,\"x\":3}";
    assert_eq!(Rig::new().samples("a/p", payload), "a/p|x=3 same_name");
}

#[test]
#[rustfmt::skip]
fn a_quality_is_heeded_and_is_no_tag_but_a_measurement_of_that_name_is() {
    check("a/p", &[
        (&[r#"{"x":1,"quality":192}"#, r#"{"x":1,"quality":24}"#], "bad_quality"),
        (&[r#"{"x":1,"quality":192}"#, r#"{"x":1,"quality":500}"#], "bad_quality"),
        (&[r#"{"x":1,"quality":2147483648}"#], "bad_quality"),
        (&[r#"{"x":1,"valid":false}"#], "bad_quality"),
        (&[r#"{"x":1,"valid":true,"success":true,"qualityCode":192}"#], "a/p|x=1 a/p|success=1"),
        (&[r#"{"value":1,"success":false}"#], "bad_quality"),
        (&[r#"{"value":1,"ok":false}"#], "bad_quality"),
        (&[r#"{"x":1,"status":"BadNotConnected"}"#], "bad_quality"),
        (&[r#"{"x":1,"q":192}"#, r#"{"x":1,"q":0}"#], "bad_quality"),
        (&[r#"{"s":1,"t":0,"q":0,"c":0,"ai1":4}"#], "bad_quality"),
        (&[r#"{"z":3,"zQuality":192}"#, r#"{"x":1,"x_quality":"Bad","y":2,"y_q":true,"z":3,"zQuality":0}"#], "a/p|y=2"),
        (&["m y=2,quality=192i\nm x=1,quality=0i"], "a/p|m/y=2"),
        (&[r#"[{"name":"x","value":1,"err":"0"},{"name":"y","value":2,"err":"1"}]"#], "a/p|x=1"),
        (&[r#"{"value":1,"quality":{"level":"Bad"}}"#], "bad_quality"),
        (&["x=1;quality=bad"], "bad_quality"),
        (&[r#"{"x":1,"status":"fault"}"#], "a/p|x=1"),
        (&[r#"{"w":1,"q":0}"#], "a/p|w=1 a/p|q=0"),
        (&[r#"{"oee":0,"quality":0}"#], "a/p|oee=0 a/p|quality=0"),
        (&[r#"{"x":1,"quality":19}"#, r#"{"x":1,"quality":20}"#], "a/p|x=1 a/p|quality=20"),
        (&[r#"{"air_quality":0,"good":0}"#], "a/p|air_quality=0 a/p|good=0"),
    ]);
    check("a/p/oil/quality", &[(&["192"], "metadata"), (&["97.5"], "a/p/oil|quality=97.5")]);
}

#[test]
#[rustfmt::skip]
fn measurements_that_look_like_a_quality_a_header_or_a_name_are_kept() {
    let [q0, q8, q192, q120] = [0, 8, 192, 120].map(|q| format!(r#"{{"w":4,"q":{q}}}"#));
    check("a/p", &[
        (&[&q0, &q8, &q192], "a/p|w=4 a/p|q=192"),
        (&[&q0, &q8, &q192, &q120], "a/p|w=4 a/p|q=120"),
        (&[&q192, &q120, &q8], "a/p|w=4 a/p|q=8"),
        (&[r#"{"x":1,"y":2,"quality":0}"#], "a/p|x=1 a/p|y=2 a/p|quality=0"),
        (&[r#"{"value":21.5,"ok":532}"#], "a/p|value=21.5 a/p|ok=532"),
        (&[r#"{"x":1,"y":2,"success":false}"#], "a/p|x=1 a/p|y=2 a/p|success=0"),
        (&[r#"{"x":1,"y":2,"action":"set_point_reached"}"#], "a/p|x=1 a/p|y=2"),
        (&["m x=1,quality=12"], "a/p|m/x=1 a/p|m/quality=12"),
        (&[r#"{"q":120,"s":420,"t":31.5,"c":2.1}"#], "a/p|q=120 a/p|s=420 a/p|t=31.5 a/p|c=2.1"),
        (&[r#"{"q":0,"s":420,"t":31,"c":2}"#], "a/p|q=0 a/p|s=420 a/p|t=31 a/p|c=2"),
        (&[r#"{"year":12000,"month":934,"day":31}"#], "a/p|year=12000 a/p|month=934 a/p|day=31"),
        (&[r#"{"year":2000.5,"month":9.4,"day":1.2}"#], "a/p|year=2000.5 a/p|month=9.4 a/p|day=1.2"),
        (&[r#"{"received":1500000000,"sent":1400000000}"#], "a/p|received=1500000000 a/p|sent=1400000000"),
        (&[r#"{"x":1,"status":"Invalid recipe"}"#], "a/p|x=1"),
        (&[r#"{"x":1,"controller":"A"}"#, r#"{"x":2,"controller":"M"}"#], "a/p|x=2"),
        (&[r#"{"x":1,"inverter":"Mode 1"}"#, r#"{"x":2,"inverter":"Mode 2"}"#], "a/p|x=2"),
        (&[r#"{"x":1,"inverter":"INV-1"}"#, r#"{"x":2,"inverter":"INV-2"}"#], "a/p/INV-2|x=2"),
    ]);
}

#[test]
#[rustfmt::skip]
fn times_envelopes_and_commands_are_no_tags() {
    check("a/p", &[
        (&[r#"{"x":1,"lastPoll":1773480000123,"Zeitpunkt":1773480000}"#], "a/p|x=1"),
        (&[r#"{"x":1,"stamp":{"sec":1773480000,"nanosec":5}}"#], "a/p|x=1"),
        (&[r#"{"total":1773000000,"counter":7,"sent":3}"#], "a/p|total=1773000000 a/p|counter=7 a/p|sent=3"),
        (&["[[1773480000,1,2],[1773480001,3,4]]"], "a/p|1=1 a/p|2=2 a/p|1=3 a/p|2=4"),
        (&[r#"{"method":"Switch.Set","params":{"on":true}}"#], "command"),
        (&[r#"{"command":"SET_SPEED","speed":900}"#], "command"),
        (&[r#"{"command":"SET_SPEED","speed":900,"amps":7}"#], "a/p|speed=900 a/p|amps=7"),
        (&[r#"{"cmd":"write","value":3}"#], "command"),
        (&[r#"{"command":"set","speed":900,"ramp":5}"#], "command"),
        (&[r#"{"method":"Drive.Write","speed":900,"ramp":5}"#], "command"),
        (&[r#"{"last_command":"set","speed":900,"amps":7}"#], "a/p|speed=900 a/p|amps=7"),
        (&[r#"{"messageType":"DataSet","command":4}"#], "a/p|command=4"),
        (&[r#"{"year":2026,"month":3,"day":14,"hour":9,"x":1}"#], "a/p|x=1"),
    ]);
    check("a/p/speed/write", &[(&["3"], "command")]);
    check("a/disk/write", &[(&["3"], "a/disk|write=3")]);
}

#[test]
#[rustfmt::skip]
fn pairs_and_rows_of_numbers_are_read_and_other_text_is_not() {
    let both = "a/p|temp=61.2 a/p|vib=2.4";
    let row = "a/p|column1=61.2 a/p|column2=2.4";
    check("a/p", &[
        (&["temp=61.2;vib=2.4"], both),
        (&["temp=61,2 °C; vib=2,4;"], both),
        (&["temp=61.2,vib=2.4,seq=7"], both),
        (&["id=m&temp=61.2&vib=2.4"], both),
        (&["ts=1773480000 temp=61.2 vib=2.4"], both),
        (&["temp = 61.2\r\nvib = 2.4\r\n"], both),
        (&["temp: 61.2, vib: 2.4"], both),
        (&["temp,vib\n61.2,2.4"], both),
        (&["61.2,2.4"], row),
        (&["61,2;2,4"], row),
        (&["61.2 2.4"], row),
        (&["61.2\t2.4\t\tnan"], row),
        (&["2026-03-14T09:20:00Z,61.2,2.4"], "a/p|column2=61.2 a/p|column3=2.4"),
        (&["1773480000;7"], "a/p|column2=7"),
        (&["61,2"], "a|p=61.2"),
        (&["61,2,5", "61,200,118"], "a/p|column1=61 a/p|column2=200 a/p|column3=118"),
        (&["Error: 5"], "no_values"),
        (&["Mar 14, 2026 9:20"], "no_values"),
        (&["link to 10.0.0.7 is up, id AA:12:34:BC"], "no_values"),
        (&["T 61.2 V 2.4"], "unknown_text"),
        (&["$MTW,61.2,C,2.4,V*3A"], "unknown_text"),
        (&["<r><temp>61.2</te"], "xml"),
        (&["<r><temp>61.2</temp></r>"], "xml"),
    ]);
}
