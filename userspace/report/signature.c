#include "userspace/report/signature.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#include "correlate/macros.h"

/* A signature is read from its end, since a return type can look like anything. */

static bool is_identifier(char byte)
{
	return isalnum((unsigned char)byte) || byte == '_' || byte == '$' || (byte & 0x80);
}

/* Where the bracketed group that ends at `end` opens, or `end` if there is no such group. */
static size_t skip_group(const char *text, size_t end, char open, char close)
{
	size_t depth = 0;
	size_t parentheses = 0; /* inside them, < and > may be operators */

	if (end == 0 || text[end - 1] != close)
		return end;
	for (size_t at = end; at-- > 0;) {
		if (text[at] == close && !parentheses)
			depth++;
		else if (text[at] == open && !parentheses && --depth == 0)
			return at;
		else if (open == '<' && text[at] == ')')
			parentheses++;
		else if (open == '<' && text[at] == '(' && parentheses)
			parentheses--;
	}
	return end;
}

static size_t skip_identifier(const char *text, size_t end)
{
	while (end > 0 && is_identifier(text[end - 1]))
		end--;
	return end;
}

/* Where the scope before a "::" starts: ops, Box<int>, (anonymous namespace) or run(int). */
static size_t skip_scope(const char *text, size_t end)
{
	end = skip_group(text, end, '{', '}');
	end = skip_group(text, end, '(', ')');
	return skip_identifier(text, skip_group(text, end, '<', '>'));
}

static bool follows_scope(const char *text, size_t at)
{
	return at >= 2 && text[at - 1] == ':' && text[at - 2] == ':';
}

struct parts {
	size_t base;
	size_t base_end;
	size_t parameters;
};

static bool find_parts(const char *signature, struct parts *parts)
{
	const size_t length = strlen(signature);

	parts->parameters = skip_group(signature, length, '(', ')');
	parts->base_end = skip_group(signature, parts->parameters, '<', '>');
	parts->base = skip_identifier(signature, parts->base_end);
	if (parts->base == parts->base_end)
		return false;
	if (parts->base == 0 || follows_scope(signature, parts->base))
		return true;
	return signature[parts->base - 1] == ' ' && parts->base_end < length;
}

const char *signature_base(const char *signature, size_t *length)
{
	struct parts parts;

	if (!find_parts(signature, &parts)) {
		*length = strlen(signature);
		return signature;
	}
	*length = parts.base_end - parts.base;
	return signature + parts.base;
}

void signature_drop_source(char *signature)
{
	const size_t length = strlen(signature);
	const size_t open = skip_group(signature, length, '(', ')');

	if (open > 0 && open < length && signature[open - 1] == ' ')
		signature[open - 1] = '\0';
}

void signature_drop_types(char *signature)
{
	struct parts parts;

	if (!find_parts(signature, &parts))
		return;

	size_t start = parts.base;

	while (follows_scope(signature, start))
		start = skip_scope(signature, start - 2);
	memmove(signature, signature + start, parts.parameters - start);
	signature[parts.parameters - start] = '\0';
}

void signature_drop_scopes(char *signature)
{
	size_t length = 0;

	for (const char *next = signature; *next; next++) {
		signature[length++] = *next;
		/* The enclosing function is all the name that a lambda has. */
		if (follows_scope(signature, length) && next[1] != '{' && next[1] != '[' &&
		    strncmp(next + 1, "operator()", strlen("operator()")) != 0)
			length = skip_scope(signature, length - 2);
	}
	signature[length] = '\0';
}

static bool is_plain(const char *word, size_t length)
{
	static const char *const keywords[] = {
		"bool",   "char", "const",    "double", "false",  "float", "instance", "int",
		"lambda", "long", "operator", "short",  "signed", "true",  "unsigned", "void",
	};

	for (size_t i = 0; i < ARRAY_SIZE(keywords); i++) {
		if (strlen(keywords[i]) == length && memcmp(word, keywords[i], length) == 0)
			return true;
	}
	return isdigit((unsigned char)word[0]);
}

void signature_drop_plain_arguments(char *signature)
{
	const size_t end = strlen(signature);
	const size_t open = skip_group(signature, end, '<', '>');
	char *const list = signature + open;
	size_t kept = 0;

	/* Each word has a separator before it, so the list never overtakes the reading. */
	for (size_t at = open + 1; at < end; at++) {
		const char *const word = signature + at;
		size_t length = 0;

		while (is_identifier(word[length]))
			length++;
		at += length;
		if (!length || is_plain(word, length) || memmem(list, kept, word, length))
			continue;
		list[kept] = kept ? ',' : '<';
		memmove(list + kept + 1, word, length);
		kept += length + 1;
	}
	if (kept)
		memcpy(list + kept, ">", sizeof(">"));
}
