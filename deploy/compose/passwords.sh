#!/bin/sh
# usage: passwords.sh FOLDER [show]
# Makes up each password that FOLDER lacks, readable only by the user of the image that needs it.
set -eu
umask 077
cd "$1"

give() {
    if [ "$(id -u)" = 0 ]; then chown "$2:$2" "$1"; fi
}

invent() {
    [ -s "$1" ] || head -c 16 /dev/urandom | od -An -tx1 | tr -d ' \n' >"$1"
    give "$@"
}

invent page 65532
invent mqtt-isowatch 65532
invent mqtt-plant 65532
invent mqtt-operator 0
invent grafana 472

if [ ! -s mosquitto ]; then
    for user in isowatch plant operator; do echo "$user:$(cat "mqtt-$user")"; done >mosquitto.new
    mosquitto_passwd -U mosquitto.new
    give mosquitto.new 1883
    mv mosquitto.new mosquitto
fi

if [ "${2:-}" = show ]; then
    echo "isowatch  http://localhost:8383  any user name  $(cat page)"
    echo "Grafana   http://localhost:3000  admin          $(cat grafana)"
    echo "MQTT      localhost:1883         plant          $(cat mqtt-plant)"
    echo "MQTT      localhost:1883         operator       $(cat mqtt-operator)"
fi
