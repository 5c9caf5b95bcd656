//! What a report tells a reader who is no statistician.

pub const RANKING: &str = "The ranking shows whether anomalies get the highest scores, whatever the \
    threshold. AUPRC is 1 if they all do, and their share of the rows if the scores say nothing. \
    AUROC is the chance that an anomaly scores above a normal row, so 0.5 is a guess.";

pub const FLAGS: &str = "Precision is the share of the flagged rows that are anomalies, and recall \
    is the share of the anomalies that are flagged. F1 is high only if both are. The cheapest \
    threshold was chosen on these same rows, so expect a little less of it on new ones.";

pub const ALARMS: &str = "An event is an unbroken run of labelled readings. It is found if a process \
    or sensor alarm is active during it, and an alarm that touches no event is false. The first row \
    has the settings as they are. Precision is the share of the readings under an alarm that are \
    labelled, and recall is the share of the labelled readings that are under an alarm.";

pub const INJECTION: [&str; 4] = [
    "Made-up faults were added to this history, to one tag at a time, at five quiet places after \
     the warm-up. The table has the smallest size that was caught at four of them. If a fault that \
     you care about is larger than that, isowatch should catch it.",
    "A shift moves the tag up or down for 60 readings, and must raise an alarm. A spike moves one \
     reading, which must be flagged. A fault that lasts for hours or days is often caught at a \
     smaller size than these.",
    "The standard deviation shows how much the tag varies over the whole history. A tag that the \
     others predict well is caught at a fraction of it. \"Missed\" means that even 64 standard \
     deviations went unnoticed, or that the settings call that direction harmless.",
    "A counter is watched by its rate, so its faults make it count faster or slower, though never \
     backwards. Tags that hold text are not tried.",
];
