//! The simulated machines, and what goes wrong with which and when.

/// One sensor: it reads `base + gain * load`, plus noise.
pub struct Sensor {
    pub tag: &'static str,
    pub base: f64,
    pub gain: f64,
    pub noise: f64,
}

const fn sensor(tag: &'static str, base: f64, gain: f64, noise: f64) -> Sensor {
    Sensor { tag, base, gain, noise }
}

/// How a machine's load moves.
#[derive(Clone, Copy)]
pub enum Duty {
    /// It wanders around its set point.
    Steady,
    /// It switches between loaded and idle, staying this many seconds in each.
    Cycling(i64),
}

#[derive(Clone, Copy)]
pub enum Effect {
    /// These tags move by these amounts, reaching them after so many seconds.
    Shift { by: &'static [(&'static str, f64)], over: f64 },
    /// A broken sensor shows this value.
    Shows(&'static str, f64),
    /// Nothing is sent.
    Silence,
}

/// Seconds count from the start of the live run.
pub struct Fault {
    pub story: &'static str,
    pub effect: Effect,
    pub starts: i64,
    pub lasts: i64,
    pub repeats_every: i64,
}

pub struct Machine {
    pub asset: &'static str,
    pub sensors: &'static [Sensor],
    pub duty: Duty,
    pub fault: Option<Fault>,
}

const PUMP: &[Sensor] = &[
    sensor("vibration_mm_s", 2.6, 0.06, 0.12),
    sensor("bearing_temp_c", 58.0, 0.15, 0.25),
    sensor("flow_m3_h", 120.0, 2.4, 0.7),
    sensor("pressure_bar", 4.2, -0.05, 0.02),
    sensor("current_a", 31.0, 0.5, 0.15),
];
const OVEN: &[Sensor] = &[
    sensor("zone1_temp_c", 182.0, 0.5, 0.3),
    sensor("zone2_temp_c", 214.0, 0.6, 0.3),
    sensor("exhaust_temp_c", 96.0, 0.4, 0.4),
    sensor("gas_flow_m3_h", 18.0, 0.3, 0.12),
];
const CONVEYOR: &[Sensor] = &[
    sensor("belt_speed_m_s", 1.5, -0.004, 0.006),
    sensor("current_a", 12.0, 0.2, 0.1),
    sensor("gearbox_temp_c", 47.0, 0.05, 0.2),
];
const COMPRESSOR: &[Sensor] = &[
    sensor("power_kw", 36.0, 19.0, 0.5),
    sensor("air_flow_m3_min", 5.2, 4.1, 0.1),
    sensor("oil_temp_c", 78.0, 0.0, 0.3),
    sensor("pressure_bar", 7.4, 0.2, 0.03),
];
const CHILLER: &[Sensor] = &[
    sensor("supply_temp_c", 6.5, 0.04, 0.05),
    sensor("return_temp_c", 12.0, 0.25, 0.06),
    sensor("power_kw", 84.0, 2.2, 0.6),
];

const fn healthy(asset: &'static str, sensors: &'static [Sensor], duty: Duty) -> Machine {
    Machine { asset, sensors, duty, fault: None }
}

/// In the order in which their faults start.
pub const MACHINES: &[Machine] = &[
    Machine {
        fault: Some(Fault {
            story: "a bearing starts to fail",
            effect: Effect::Shift {
                by: &[("vibration_mm_s", 3.4), ("bearing_temp_c", 2.5)],
                over: 12.0,
            },
            starts: 8,
            lasts: 120,
            repeats_every: 1_800,
        }),
        ..healthy("demo/water/pump-2", PUMP, Duty::Steady)
    },
    Machine {
        fault: Some(Fault {
            story: "a thermocouple's wire breaks",
            effect: Effect::Shows("exhaust_temp_c", -127.0),
            starts: 45,
            lasts: 120,
            repeats_every: 1_500,
        }),
        ..healthy("demo/paint/oven-1", OVEN, Duty::Steady)
    },
    Machine {
        fault: Some(Fault {
            story: "a gearbox begins to wear, slowly",
            effect: Effect::Shift { by: &[("gearbox_temp_c", 9.0)], over: 5_400.0 },
            starts: 90,
            lasts: 5_400,
            repeats_every: 14_400,
        }),
        ..healthy("demo/packing/conveyor-1", CONVEYOR, Duty::Steady)
    },
    Machine {
        fault: Some(Fault {
            story: "its gateway goes silent",
            effect: Effect::Silence,
            starts: 180,
            lasts: 180,
            repeats_every: 2_100,
        }),
        ..healthy("demo/utilities/chiller-2", CHILLER, Duty::Steady)
    },
    healthy("demo/water/pump-1", PUMP, Duty::Steady),
    healthy("demo/paint/oven-2", OVEN, Duty::Steady),
    healthy("demo/packing/conveyor-2", CONVEYOR, Duty::Steady),
    healthy("demo/utilities/chiller-1", CHILLER, Duty::Steady),
    healthy("demo/utilities/compressor", COMPRESSOR, Duty::Cycling(25)),
];
