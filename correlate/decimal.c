#include "correlate/decimal.h"

#include <sys/param.h>

/* Any larger exponent gives zero or an overflow too, unless the number has as many digits. */
#define EXPONENT_MAX 1000

struct digits {
	const char *first;
	int64_t count;
};

static bool take(const char **text, const char *end, char wanted)
{
	const bool found = *text < end && **text == wanted;

	*text += found;
	return found;
}

static struct digits take_digits(const char **text, const char *end)
{
	const char *const first = *text;

	while (*text < end && **text >= '0' && **text <= '9')
		++*text;
	return (struct digits){ first, *text - first };
}

static bool take_exponent(const char **text, const char *end, int *exponent)
{
	*exponent = 0;
	if (!take(text, end, 'e') && !take(text, end, 'E'))
		return true;

	const bool negative = !take(text, end, '+') && take(text, end, '-');
	const struct digits digits = take_digits(text, end);

	for (int64_t i = 0; i < digits.count; i++)
		*exponent = MIN(*exponent * 10 + (digits.first[i] - '0'), EXPONENT_MAX);
	if (negative)
		*exponent = -*exponent;
	return digits.count;
}

/* Counts through both parts as if there were no point, with zeros on either side. */
static int digit_at(struct digits whole, struct digits fraction, int64_t index)
{
	if (index < 0 || index >= whole.count + fraction.count)
		return 0;
	return (index < whole.count ? whole.first[index] : fraction.first[index - whole.count]) -
	       '0';
}

bool decimal_parse(const char *text, size_t length, int shift, int64_t *value)
{
	const char *const end = text + length;
	const bool negative = take(&text, end, '-');
	const struct digits whole = take_digits(&text, end);
	const struct digits fraction =
		take(&text, end, '.') ? take_digits(&text, end) : (struct digits){ text, 0 };
	int64_t result = 0;
	int exponent;

	if (!whole.count || !take_exponent(&text, end, &exponent) || text != end)
		return false;

	const int64_t point = whole.count + exponent + shift;

	for (int64_t i = 0; i < point; i++) {
		if (__builtin_mul_overflow(result, 10, &result) ||
		    __builtin_add_overflow(result, digit_at(whole, fraction, i), &result))
			return false;
	}
	if (__builtin_add_overflow(result, digit_at(whole, fraction, point) >= 5 ? 1 : 0, &result))
		return false;
	*value = negative ? -result : result;
	return true;
}

char *decimal_put(char *at, uint64_t number)
{
	char *end = at + 1;

	for (uint64_t rest = number; rest >= 10; rest /= 10)
		end++;
	for (char *digit = end; digit > at; number /= 10)
		*--digit = (char)('0' + number % 10);
	return end;
}
