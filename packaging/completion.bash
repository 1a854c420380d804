# Completion of gtrace for bash, with or without the bash-completion package.
#
# It knows no verb, flag, report or format: it reads them from the --help of the gtrace that is being
# typed. docs/architecture.md gives the form that a help must have.
# shellcheck shell=bash

# Fills the caller's `listed` with the verbs, reports or formats, and `takes` with what follows each
# flag: nothing, a placeholder such as FILE, one of a|b|c, or several of a,b,c.
_gtrace_read_help() {
	local line flag value text
	local flag_line='^(  |      )((-[A-Za-z]), )?(-[^ ]+)( ([^ ]+))? *(.*)'

	while IFS= read -r line && [[ $line != Examples: ]]; do
		if [[ $line =~ $flag_line ]]; then
			local names=("${BASH_REMATCH[4]}" "${BASH_REMATCH[3]}")
			value=${BASH_REMATCH[6]} text=${BASH_REMATCH[7]}
			[[ $value && $text =~ \ ([a-z]+(,[a-z]+)+)$ ]] && value=${BASH_REMATCH[1]}
			for flag in "${names[@]}"; do
				[[ $flag ]] && takes[$flag]=$value
			done
		elif [[ $line =~ ^\ \ ([a-z][-a-z0-9]*)\ \  ]]; then
			listed+=("${BASH_REMATCH[1]}")
		elif [[ $line == usage:* ]]; then
			usage=$line
		fi
	done < <("$@" --help 2>/dev/null)

	takes[--help]=
	if [[ $usage == *' --format FORMAT'* ]]; then
		printf -v 'takes[--format]' '%s|' "${listed[@]}"
		listed=()
	fi
}

# usage: _gtrace_offer COMPGEN_ARGUMENT..
_gtrace_offer() {
	mapfile -t COMPREPLY < <(compgen "$@" -- "$current")
}

_gtrace_offer_files() {
	compopt -o default
}

_gtrace_offer_flags() {
	local flag long=()

	for flag in "${!takes[@]}"; do
		[[ $flag == --* || $flag == "$current" ]] && long+=("$flag")
	done
	_gtrace_offer -W "${long[*]}"
}

# Completes the last word of a list with commas.
_gtrace_offer_in_list() {
	local before=${current%"${current##*,}"} current=${current##*,}

	_gtrace_offer -P "$before" -W "$1"
}

_gtrace_offer_value() {
	local pids

	case $1 in
	*\|*) _gtrace_offer -W "${1//|/ }" ;;
	FILE* | PATH) _gtrace_offer_files ;;
	PID*)
		pids=(/proc/[0-9]*)
		_gtrace_offer_in_list "${pids[*]#/proc/}"
		;;
	[[:lower:]]*,*) _gtrace_offer_in_list "${1//,/ }" ;;
	esac
}

# The job's own command line starts at word $1.
_gtrace_offer_command() {
	if declare -F _command_offset >/dev/null; then
		_command_offset "$1"
	elif (($1 == COMP_CWORD)) && [[ $current != */* ]]; then
		_gtrace_offer -c
	else
		_gtrace_offer_files
	fi
}

# Sets the caller's `awaited` to what the word at the cursor is the value of, or `operand` to the
# first word that belongs to no flag, and counts those in `operands`. Bash cuts words at = and :, so
# this looks for the spaces.
_gtrace_scan() {
	local i word rest=${COMP_LINE#*"${COMP_WORDS[0]}"} is_joined after_value=

	rest=${rest#*"${COMP_WORDS[1]}"}
	for ((i = 2; i <= COMP_CWORD; i++)); do
		word=${COMP_WORDS[i]} is_joined=
		[[ $rest == [^[:space:]]* ]] && is_joined=yes
		rest=${rest#*"$word"}
		[[ $is_joined ]] || awaited=$after_value
		after_value=
		if [[ $is_joined || $awaited ]] || ((i == COMP_CWORD)); then
			[[ $word == = && ! $awaited ]] && awaited=${takes[${COMP_WORDS[i - 1]}]-}
		elif [[ $word == -- ]]; then
			: "${operand:=$((i + 1))}"
		elif [[ $word == -* ]]; then
			[[ ${COMP_WORDS[i + 1]} == = ]] || after_value=${takes[$word]-}
		else
			: "${operand:=$i}"
			operands=$((operands + 1))
		fi
	done
}

_gtrace() {
	local program=${1/#\~\//$HOME/} current=$2 verb=${COMP_WORDS[1]}
	local usage='' listed=() awaited='' operand='' operands=0
	local -A takes=()

	COMPREPLY=()
	if ((COMP_CWORD == 1)) || [[ $verb == help ]]; then
		_gtrace_read_help "$program"
		if [[ $current == -* ]]; then _gtrace_offer_flags; else _gtrace_offer -W "${listed[*]}"; fi
		return
	fi

	_gtrace_read_help "$program" "$verb"
	_gtrace_scan
	if [[ $usage == *CMD* && $operand ]]; then
		_gtrace_offer_command "$operand"
	elif [[ $awaited ]]; then
		_gtrace_offer_value "$awaited"
	elif [[ $current == -* ]]; then
		_gtrace_offer_flags
	elif [[ $usage == *CMD* ]]; then
		_gtrace_offer_command "$COMP_CWORD"
	elif [[ $usage == *' A B '* ]] && ((operands < 2)); then
		_gtrace_offer_files
	elif ((${#listed[@]})); then
		_gtrace_offer -W "${listed[*]}"
	elif [[ $usage == "usage: gtrace $verb"?(' [FLAGS]'|' --format'*|' [-'*) ]]; then
		_gtrace_offer_flags
	else
		_gtrace_offer_files
	fi
}

complete -F _gtrace gtrace
