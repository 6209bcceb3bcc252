#!/usr/bin/env bash
# A throw-away PostgreSQL cluster for tests, on a free loopback port.
#
#   postgres.sh start DIR      makes one in DIR, which is new or empty, and prints its admin URL
#   postgres.sh restart DIR    crashes it, and starts it again on the same port
#   postgres.sh secure DIR     has it take only TLS, with a certificate for 0.0.0.0 from DIR/cluster/data/ca.crt
#   postgres.sh stop DIR       stops it, and removes DIR
#   postgres.sh with CMD...    runs CMD with REMIT_TEST_POSTGRES set to one
#   postgres.sh install        installs PostgreSQL and pgvector with micromamba, where they are missing
#
# REMIT_POSTGRES_HOME is the installation: the folder that holds bin/initdb.
set -euo pipefail

# PostgreSQL refuses to run as root, and no other user can reach into root's home.
if ((EUID == 0)); then cache=/var/cache; else cache=${XDG_CACHE_HOME:-$HOME/.cache}; fi
home=${REMIT_POSTGRES_HOME:-$cache/remit-postgres}
dir=${2:-}

server() {
    local as=()
    if ((EUID == 0)); then as=(setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups); fi
    (cd / && "${as[@]}" "$home/bin/$1" -D "$dir/cluster/data" "${@:2}" >/dev/null)
}

launch() { server pg_ctl start -w -l "$dir/cluster/log" -o "-p $(<"$dir/port")"; }

start() {
    [[ -x $home/bin/initdb ]] || { echo "There is no PostgreSQL in $home. Run $0 install, or set REMIT_POSTGRES_HOME." >&2; exit 1; }
    mkdir -p "$dir"
    [[ -z $(ls -A "$dir") ]] || { echo "$dir is not empty." >&2; exit 1; }
    dir=$(realpath "$dir")
    mkdir -m 700 "$dir/cluster"
    local password
    password=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
    echo "$password" >"$dir/cluster/password"
    if ((EUID == 0)); then chmod 755 "$dir" && chown -R nobody "$dir/cluster"; fi
    server initdb -U remit -A scram-sha-256 --pwfile "$dir/cluster/password" -E UTF8 --locale C.UTF-8 --no-sync \
        -c scram_iterations=16
    printf '%s\n' "listen_addresses = '127.0.0.1'" "unix_socket_directories = ''" "max_connections = 300" \
        >>"$dir/cluster/data/postgresql.conf"
    # Below the ports that the system gives to outgoing connections, one of which could take it during a restart.
    for _ in {1..10}; do
        echo $((20000 + RANDOM % 10000)) >"$dir/port"
        if launch; then
            echo "postgres://remit:$password@127.0.0.1:$(<"$dir/port")/postgres"
            return
        fi
    done
    tail "$dir/cluster/log" >&2
    exit 1
}

secure() {
    local new=(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2)
    cd "$dir/cluster/data"
    "${new[@]}" -subj /CN=ca -keyout ca.key -out ca.crt
    "${new[@]}" -subj /CN=db -keyout server.key -out server.crt -CA ca.crt -CAkey ca.key \
        -addext subjectAltName=IP:0.0.0.0 -addext basicConstraints=CA:FALSE
    chown --reference . server.key
    echo "ssl = on" >>postgresql.conf
    echo "hostssl all all all scram-sha-256" >pg_hba.conf
    restart
}

restart() { server pg_ctl stop -m immediate && launch; }

stop() {
    [[ -d $dir/cluster ]] || { echo "$dir holds no cluster." >&2; exit 1; }
    server pg_ctl stop -m immediate || true
    rm -rf "$dir"
}

case ${1:-} in
start) start ;;
restart | secure | stop) dir=$(realpath "$dir") && "$1" ;;
with)
    dir=$(mktemp -d)
    trap stop EXIT
    url=$(set -e; start)
    REMIT_TEST_POSTGRES=$url "${@:2}"
    ;;
install) [[ -x $home/bin/initdb ]] || micromamba create -y -q -p "$home" -c conda-forge postgresql pgvector ;;
*) sed -n '2,11s/^# \?//p' "$0" >&2 && exit 2 ;;
esac
