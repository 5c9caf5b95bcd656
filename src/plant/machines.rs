//! The simulated machines, and what goes wrong with which and when.

/// One sensor: it reads `base + gain * load`, plus noise. The load runs from about 0 to 1.
pub struct Sensor {
    pub tag: &'static str,
    pub base: f64,
    pub gain: f64,
    pub noise: f64,
}

const fn sensor(tag: &'static str, base: f64, gain: f64, noise: f64) -> Sensor {
    Sensor { tag, base, gain, noise }
}

#[derive(Clone, Copy)]
pub enum Effect {
    /// These tags move by these amounts, reaching them after so many seconds.
    Shift { by: &'static [(&'static str, f64)], over: i64 },
    /// A broken sensor shows this value.
    Shows(&'static str, f64),
    /// Nothing is sent.
    Silence,
}

/// Seconds count from the start of the live run, so those of the past are negative.
pub struct Fault {
    pub story: &'static str,
    pub effect: Effect,
    pub starts: i64,
    pub lasts: i64,
    pub repeats_every: Option<i64>,
}

pub struct Machine {
    pub asset: &'static str,
    pub sensors: &'static [Sensor],
    pub faults: &'static [Fault],
}

pub const HOUR: i64 = 3_600;
pub const DAY: i64 = 24 * HOUR;
/// Longer than any demo runs.
const EVER: i64 = 1_000 * DAY;

const PUMP: &[Sensor] = &[
    sensor("vibration_mm_s", 1.7, 1.3, 0.1),
    sensor("bearing_temp_c", 49.0, 12.0, 0.3),
    sensor("flow_m3_h", 60.0, 90.0, 0.8),
    sensor("pressure_bar", 5.1, -1.4, 0.03),
    sensor("current_a", 18.0, 19.0, 0.2),
];
const OVEN: &[Sensor] = &[
    sensor("zone1_temp_c", 176.0, 9.0, 0.3),
    sensor("zone2_temp_c", 206.0, 12.0, 0.3),
    sensor("exhaust_temp_c", 82.0, 20.0, 0.5),
    sensor("gas_flow_m3_h", 8.0, 15.0, 0.15),
];
const CONVEYOR: &[Sensor] = &[
    sensor("belt_speed_m_s", 0.6, 1.3, 0.012),
    sensor("current_a", 6.0, 9.0, 0.1),
    sensor("gearbox_temp_c", 38.0, 13.0, 0.25),
];
const CHILLER: &[Sensor] = &[
    sensor("supply_temp_c", 6.2, 0.6, 0.05),
    sensor("return_temp_c", 8.5, 5.0, 0.06),
    sensor("power_kw", 35.0, 70.0, 0.7),
    sensor("condenser_temp_c", 27.0, 9.0, 0.15),
];

const fn once(story: &'static str, effect: Effect, starts: i64, lasts: i64) -> Fault {
    Fault { story, effect, starts, lasts, repeats_every: None }
}

const fn shift(by: &'static [(&'static str, f64)], over: i64) -> Effect {
    Effect::Shift { by, over }
}

const BEARING: &[(&str, f64)] = &[("vibration_mm_s", 3.4), ("bearing_temp_c", 2.5)];
const BROKEN_WIRE: Effect = Effect::Shows("exhaust_temp_c", -127.0);
const SUPPLY_DIP: Fault = once(
    "the supply pressure dipped, at two more pumps too",
    shift(&[("pressure_bar", -0.7)], 1),
    -31 * HOUR,
    HOUR,
);

const fn machine(
    asset: &'static str,
    sensors: &'static [Sensor],
    faults: &'static [Fault],
) -> Machine {
    Machine { asset, sensors, faults }
}

/// The machine whose past fault an operator has confirmed, with that fault's name and their note.
pub const CONFIRMED: [&str; 3] =
    ["demo/water/pump-2", "dry bearing", "The grease line was blocked. Cleared it, and regreased."];

pub const MACHINES: &[Machine] = &[
    machine("demo/water/pump-1", PUMP, &[SUPPLY_DIP]),
    machine(
        "demo/water/pump-2",
        PUMP,
        &[
            once("its bearing ran dry", shift(BEARING, HOUR), -12 * DAY, 5 * HOUR),
            Fault {
                repeats_every: Some(1_800),
                ..once("its bearing runs dry again", shift(BEARING, 12), 8, 240)
            },
        ],
    ),
    machine("demo/water/pump-3", PUMP, &[Fault { story: "", ..SUPPLY_DIP }]),
    machine("demo/water/pump-4", PUMP, &[Fault { story: "", ..SUPPLY_DIP }]),
    machine(
        "demo/water/pump-5",
        PUMP,
        &[once(
            "misaligned since its first day",
            shift(&[("vibration_mm_s", 2.3), ("current_a", 3.5)], 1),
            -EVER,
            2 * EVER,
        )],
    ),
    machine(
        "demo/paint/oven-1",
        OVEN,
        &[
            once("a thermocouple's wire came loose", BROKEN_WIRE, -55 * HOUR, 3 * HOUR),
            Fault {
                repeats_every: Some(1_500),
                ..once("the wire comes loose again", BROKEN_WIRE, 45, 120)
            },
        ],
    ),
    machine(
        "demo/packing/conveyor-1",
        CONVEYOR,
        &[once(
            "its gearbox began to wear",
            shift(&[("gearbox_temp_c", 9.0)], 30 * DAY),
            -11 * DAY,
            EVER,
        )],
    ),
    machine(
        "demo/packing/conveyor-2",
        CONVEYOR,
        &[once("its gateway was off for a night", Effect::Silence, -4 * DAY, 9 * HOUR)],
    ),
    machine(
        "demo/utilities/chiller",
        CHILLER,
        &[once(
            "its condenser began to foul",
            shift(&[("condenser_temp_c", 1.7)], 40 * DAY),
            -10 * DAY,
            EVER,
        )],
    ),
];
