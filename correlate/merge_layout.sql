-- Once the inputs are surveyed: where each lies on the timeline, and the GPUs' numbers.

-- Hosts are aligned by their wall clocks. Within one boot of one host the kernel's clock is exact,
-- so only its first recording goes by the wall clock, which may have been set since.
UPDATE input SET host = placed.host, start_ns = placed.start_ns - placed.zero,
	end_ns = placed.start_ns - placed.zero + placed.duration
FROM (
	SELECT *, min(start_ns) OVER () AS zero FROM (
		SELECT input, host, duration, ifnull(monotonic + first_value(wall - monotonic) OVER (
			PARTITION BY host, boot ORDER BY monotonic), wall) AS start_ns
		FROM surveyed)
) placed
WHERE placed.input = input.id;

INSERT INTO property
SELECT 'start_wall_ns', wall FROM surveyed JOIN input ON id = surveyed.input
ORDER BY start_ns LIMIT 1;

-- Nothing says that two files with no host are of the same one.
UPDATE input_fact SET space = first
FROM (
	SELECT input, min(input) OVER (PARTITION BY ifnull(host, input), boot, namespace) AS first
	FROM surveyed
) same
WHERE same.input = input_fact.input;

-- A GPU is its UUID. They are numbered by rank, and within a file as they were.
UPDATE input_gpu SET gpu_id = numbered.gpu_id
FROM (
	SELECT gpu_row, dense_rank() OVER (ORDER BY first) - 1 AS gpu_id FROM (
		SELECT gpu_row, min(place) OVER (PARTITION BY ifnull(uuid, gpu_row)) AS first FROM (
			SELECT g.rowid AS gpu_row, uuid,
				row_number() OVER (ORDER BY rank NULLS LAST, host, input, own_id) AS place
			FROM input_gpu g JOIN surveyed USING (input)))
) numbered
WHERE numbered.gpu_row = input_gpu.rowid;
