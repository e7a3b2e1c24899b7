# Ends a host's servers when the host ends, however it does.
#
# stdin carries "register PGID" and "unregister PGID" lines. Only the host holds
# the other end, so end of file means that the host is gone. $1 is the name of
# the host's marker variable.

# Whatever ends the host must not end this too. It leaves by itself soon after.
trap '' HUP INT QUIT TERM
unset WATCHDOG
marker=$1

# A variable for each group keeps an update cheap however many there are.
while read -r verb pgid; do
	case $pgid in '' | 0* | 1 | *[!0-9]*) continue ;; esac
	case $verb in
	register) eval "group_$pgid=" ;;
	unregister) unset "group_$pgid" ;;
	esac
done

groups=
for word in $(set); do
	case $word in group_[0-9]*=*)
		word=${word%%=*}
		groups="$groups -${word#group_}"
		;;
	esac
done

procfs=false
grep -q . /proc/self/stat && procfs=true

# Prints the processes that carry the marker. A zombie has no environment.
marked() {
	$procfs || return 0
	for file in $(grep -ls "$marker=" /proc/[0-9]*/environ); do
		file=${file#/proc/}
		echo "${file%/environ}"
	done
}

# Prints the groups that still exist. The IDs of the rest may pass to strangers.
prune() {
	for group in $groups; do
		kill -0 "$group" && echo "$group"
	done
}

# Succeeds if a group has a member that is not a zombie.
running() {
	[ -n "$groups" ] || return 1
	$procfs || return 0
	grep -hso ') [^ZX] [0-9]* [0-9]* ' /proc/[0-9]*/stat | {
		while read -r _ _ _ pgid; do
			eval "[ \"\${group_$pgid+yes}\" ]" && exit 0
		done
		exit 1
	}
}

# This is the one form of kill that dash, bash and busybox all take for a group.
send() {
	signal=$1
	shift
	for target; do
		kill "-$signal" "$target"
	done
}

strays=$(marked)
[ -n "$groups$strays" ] || exit 0
send TERM $groups $strays
send CONT $groups $strays

# The grace is 2 s, in tenths. POSIX promises only whole seconds of sleep.
tenths=20
while [ "$tenths" -gt 0 ]; do
	groups=$(prune)
	running || [ -n "$(marked)" ] || break
	sleep 0.1 || { sleep 1; tenths=$((tenths - 9)); }
	tenths=$((tenths - 1))
done

send KILL $groups
# A process may fork between being found and being killed.
for _ in 1 2 3 4 5 6 7 8 9 10; do
	strays=$(marked)
	[ -n "$strays" ] || break
	send KILL $strays
done
