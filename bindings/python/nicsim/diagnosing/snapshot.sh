#!/bin/sh
# Prints a host's network settings, and two readings of its counters, for `nicsim diagnose`.
# Usage: sh snapshot.sh [INTERFACE [SECONDS]] > snapshot.txt
#
# It changes nothing. It leaves out addresses and the names of the host, of programs and of cgroups.
# Without root it sees the CPU time of your own programs only.
IF=${1:-@INTERFACE@}
seconds=${2:-@SECONDS@}
PATH=$PATH:/usr/sbin:/sbin
LC_ALL=C
export LC_ALL

# Prints a command as if it were typed, and then its output. A tool that is missing prints nothing.
show() {
  label=$1
  shift
  output=$("$@" 2>/dev/null)
  if [ -n "$output" ]; then printf '$ %s\n%s\n' "$label" "$output"; fi
}
run() { show "$*" "$@"; }
files() { show "grep . FILES" grep -sH . "$@"; }

links() { ip -s -s link | grep -Ev '^ +(link/|alias|altname|vf )'; }
rss() { ethtool -x "$IF" | sed '/RSS hash key/,/:.*:/d'; }
hashing() { ethtool -n "$IF" rx-flow-hash udp4 | grep -vx None; }
release() { uname -r | sed 's/[^0-9.].*//'; }

# Keeps the ports, the first process's number and the figures.
sockets() {
  ss "$@" | awk '
    /^[ \t]/ { print; next }
    NR == 1 { print "State Recv-Q Send-Q Local Peer"; next }
    { n = 0; line = ""
      for (i = 1; i <= NF && n < 2; i++) {
        if ($i ~ /:/) { sub(/.*:/, "*:", $i); n++ }
        line = line $i " "
      }
      if (match($0, /,pid=[0-9]+,fd=/)) line = line substr($0, RSTART + 1, RLENGTH - 5)
      print line }'
}
connections() {
  sockets -tnmi | sed 's/ \(md5keys\|tcp-ulp-\|token:\).*//' | awk '
    /^[ \t]/ { if (match($0, /busy:[0-9]+/)) print substr($0, RSTART + 5, RLENGTH - 5), head "|" $0; next }
    { head = $0 }' | sort -rn | head -n 50 | cut -d' ' -f2- | tr '|' '\n'
}

# Those that hold a UDP socket or a listener. Sockets that have dropped come first.
processes() {
  { sockets -uanmp; sockets -tlnmp; } 2>/dev/null | awk '
    match($0, /pid=[0-9]+/) { pid = substr($0, RSTART + 4, RLENGTH - 4) }
    /skmem/ { if (pid != "") print ($0 ~ /,d0\)/), pid; pid = "" }' |
    sort -n | awk '!seen[$2]++ { print $2 }' | head -n 16
}
threads() {
  for pid in $pids; do grep -sH . /proc/"$pid"/task/*/schedstat | head -n 512; done
}
cgroups() {
  for pid in $pids; do
    path=$(sed -n 's/^[0-9]*:\(cpu\|cpu,cpuacct\):/\/cpu/p' /proc/"$pid"/cgroup)
    [ -n "$path" ] || path=$(sed -n 's/^0:://p' /proc/"$pid"/cgroup)
    for file in cpu.stat cpu.max cpu.cfs_quota_us cpu.cfs_period_us; do
      grep -sE '^(nr_periods|nr_throttled|throttled_|max|[0-9])' "/sys/fs/cgroup$path/$file" |
        sed "s|^|pid/$pid/$file:|"
    done
  done
}

settings() {
  show "uname -r" release
  run lscpu -e
  run ethtool "$IF"
  for option in -i -c -g -l -k -a; do run ethtool "$option" "$IF"; done
  show "ethtool -x $IF" rss
  show "ethtool -n $IF rx-flow-hash udp4" hashing
  cd /proc/sys/net 2>/dev/null && files "$PWD"/core/?mem_default "$PWD"/core/?mem_max \
    "$PWD"/core/netdev_budget* "$PWD"/core/netdev_max_backlog "$PWD"/core/somaxconn \
    "$PWD"/core/rps_sock_flow_entries "$PWD"/ipv4/tcp_?mem "$PWD"/ipv4/tcp_congestion_control \
    "$PWD"/netfilter/nf_conntrack_max
  cd "/sys/class/net/$IF" 2>/dev/null && files "$PWD"/mtu "$PWD"/gro_flush_timeout \
    "$PWD"/napi_defer_hard_irqs "$PWD"/device/numa_node "$PWD"/queues/rx-*/rps_cpus
}

counters() {
  run cat /proc/uptime
  run ethtool -S "$IF"
  show "ip -s -s link" links
  for file in dev snmp netstat softnet_stat stat/nf_conntrack; do run cat "/proc/net/$file"; done
  show "cat /proc/net/snmp6" grep -E '^(Ip6(InReceives|Reasm)|Udp6)' /proc/net/snmp6
  show "cat /proc/stat" grep '^cpu' /proc/stat
  show "grep . THREADS" threads
  show "grep . CGROUPS" cgroups
  run tc -s qdisc show dev "$IF"
  show "ss -uanmp" sockets -uanmp
  show "ss -tlnmp" sockets -tlnmp
  show "ss -tnmi" connections
  run cat /proc/interrupts
  run cat /proc/softirqs
}

# Fifty glances show whether drops come all the time, or seldom and many at once.
watch_drops() {
  pause=$(awk -v seconds="$seconds" 'BEGIN { print seconds / 50 }')
  for glance in 0 1 2 3 4; do for glance in 0 1 2 3 4 5 6 7 8 9; do
    sleep "$pause" 2>/dev/null || { sleep "$seconds"; return; }
    echo '$ cat /proc/uptime /proc/net/snmp /proc/net/netstat /proc/net/dev | grep DROPS'
    awk 'NR == 1 { print } $2 ~ /^[A-Z]/ { split($0, names); next }
      { for (i = 2; i <= NF; i++) if ($1 names[i] ~ /^(Udp:RcvbufErrors|TcpExt:ListenOverflows)$/)
          print $1, names[i] "\n" $1, $i }' /proc/uptime /proc/net/snmp /proc/net/netstat
    grep "^ *$IF:" /proc/net/dev
  done; done
}

[ -n "$IF" ] || IF=$(tr : ' ' </proc/net/dev | awk '
  NR > 2 { n = $1 == "lo" ? 0 : 1 + $3 + $11; if (n >= most) { most = n; name = $1 } }
  END { print name }')
grep -q "^ *$IF:" /proc/net/dev || { echo "there is no interface $IF" >&2; exit 2; }
pids=$(processes)

# Some interfaces are named after their address.
{
  settings
  counters
  watch_drops
  counters
} | sed 's/\(enx\|wlx\)[0-9a-f]\{12\}/\1MAC/g'
