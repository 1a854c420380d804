# Turns a --help into a manual page. docs/architecture.md gives the form that a help must have.

function add(section, line) {
	body[section] = body[section] line "\n"
}

# A hyphen must come out as the one that is typed, and so must a quote.
function escape(text,    result, i, letter) {
	for (i = 1; i <= length(text); i++) {
		letter = substr(text, i, 1)
		result = result (letter in glyph ? glyph[letter] : letter)
	}
	return result ~ /^\./ ? "\\&" result : result
}

# Flags are bold, and what stands for a value is italic.
function mark_up(text,    result, word) {
	while (match(text, /--?[A-Za-z][-a-z]*|[A-Z][A-Z]*/)) {
		word = substr(text, RSTART, RLENGTH)
		result = result escape(substr(text, 1, RSTART - 1))
		result = result (word ~ /^-/ ? "\\fB" : "\\fI") escape(word) "\\fR"
		text = substr(text, RSTART + RLENGTH)
	}
	return result escape(text)
}

function trim(text) {
	sub(/^ +/, "", text)
	return text
}

# Sets `left` and `right` to what stands on either side of the first wide gap.
function split_columns(text) {
	text = trim(text)
	left = match(text, /  +/) ? substr(text, 1, RSTART - 1) : text
	right = trim(substr(text, length(left) + 1))
}

function add_item(section, tag, text) {
	add(section, ".TP")
	add(section, tag)
	add(section, text == "" ? "\\&" : escape(text))
	current = section
	in_paragraph = 0
}

function add_synopsis(text,    command) {
	match(text, /^gtrace( [a-z][-a-z]*)?/)
	command = substr(text, 1, RLENGTH)
	if ("SYNOPSIS" in body)
		add("SYNOPSIS", ".br")
	add("SYNOPSIS", "\\fB" escape(command) "\\fR" mark_up(substr(text, length(command) + 1)))
}

# In steps, since mawk does not find the longest match of a pattern with optional parts.
function add_flag(text,    end) {
	text = trim(text)
	end = text ~ /^-[A-Za-z], / ? 4 : 0
	if (match(substr(text, end + 1), /^[^ ]+ [^ ]+/) || match(substr(text, end + 1), /^[^ ]+/))
		end += RLENGTH
	add_item("OPTIONS", mark_up(substr(text, 1, end)), trim(substr(text, end + 1)))
}

function add_prose(text) {
	if (!in_paragraph) {
		current = text ~ /^Exits / ? "EXIT STATUS" : ("OPTIONS" in body) ? "OPTIONS" : "DESCRIPTION"
		if (current in body)
			add(current, ".PP")
	}
	in_paragraph = 1
	add(current, escape(text))
}

function add_example(text) {
	split_columns(text)
	if (right != "")
		add("EXAMPLES", "# " escape(right))
	add("EXAMPLES", "\\fB" escape(left) "\\fR")
}

function read_additions(file,    line, section) {
	while ((getline line <file) > 0) {
		if (line !~ /^\.SH /) {
			add(section, line)
			continue
		}
		section = substr(line, 5)
		if (section in body)
			add(section, ".PP")
	}
}

function print_sections(    order, count, i) {
	count = split("NAME,SYNOPSIS,DESCRIPTION,VERBS,OPTIONS,OVERHEAD,ENVIRONMENT,FILES," \
		      "EXIT STATUS,EXAMPLES,SEE ALSO", order, ",")
	for (i = 1; i <= count; i++) {
		if (order[i] in body)
			printf ".SH %s\n%s", order[i], body[order[i]]
		delete body[order[i]]
	}
	for (i in body) {
		print "manual: " page " has a section with no place: '" i "'" >"/dev/stderr"
		exit 1
	}
}

BEGIN {
	page = ENVIRON["PAGE"]
	glyph["\\"] = "\\e"
	glyph["-"] = "\\-"
	glyph["'"] = "\\(aq"
	glyph["`"] = "\\(ga"
	glyph["~"] = "\\(ti"
	glyph["^"] = "\\(ha"
	add("NAME", escape(page) " \\- " escape(ENVIRON["SUMMARY"]))
}

/^$/ { in_paragraph = 0; next }
/^Examples:$/ { add("EXAMPLES", ".nf"); next }
"EXAMPLES" in body { add_example($0); next }
/^(usage:|      ) gtrace/ { add_synopsis(substr($0, 8)); next }
/^(  |      )-/ { add_flag($0); next }
/^   / { add(current, escape(trim($0))); next }
/^  / && page == "gtrace" { split_columns($0); add_item("VERBS", ".BR gtrace\\-" left " (1)", right); next }
/^  / { split_columns($0); add_item("DESCRIPTION", "\\fB" escape(left) "\\fR", right); next }
{ add_prose($0) }

END {
	if ("EXAMPLES" in body)
		add("EXAMPLES", ".fi")
	read_additions(ENVIRON["ADDITIONS"])
	if (page != "gtrace")
		add("SEE ALSO", ".BR gtrace (1)")
	if (!("EXIT STATUS" in body))
		add("EXIT STATUS", "0, or 1 for a failure, or 2 for bad usage.")

	print ".\\\" Made from the --help of gtrace by packaging/manual."
	printf ".TH %s 1 %s \"%s\" \"gtrace manual\"\n", toupper(page), ENVIRON["DATE"], ENVIRON["VERSION"]
	print ".nh\n.ad l"
	print_sections()
}
