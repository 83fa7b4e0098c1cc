"""The query for what was known of a patient on an index day."""

from patients.warehouse.facts import BEFORE_ALL_DAYS


def known_at(index: str, facts: str = "facts", key: str = "patient, index_day") -> str:
    """SQL for each variable's latest fact at an index visit. `index` has `patient` and `index_day`.

    Measurements and lasting answers carry forward; a symptom counts only on its day; what ended is "no".
    On the day of an admission they are its arrival values.
    `key` names the columns that tell the rows of `index` apart, and leads the result.
    """
    so_far = f"""FROM {facts} f JOIN {index} i USING (patient) JOIN variables v USING (variable)
        WHERE ((known_on IS NOT DISTINCT FROM index_day AND coalesce(day >= index_day, true))
            OR (known_on <= index_day AND v.carries_forward))"""
    return f"""
        SELECT {key}, variable, day, comparator, grade, estimate, level, distance
        {so_far} AND replaced_on > coalesce(index_day, {BEFORE_ALL_DAYS})
        UNION ALL
        SELECT {key}, variable, day, comparator, grade,
               if(end_day < index_day, 0, estimate) AS estimate,
               if(end_day < index_day, 'no', level) AS level,
               if(end_day < index_day, 0, distance) AS distance
        {so_far} AND replaced_on IS NULL
        QUALIFY row_number() OVER (
            PARTITION BY {key}, variable
            ORDER BY coalesce(end_day < index_day, false), known_on DESC,
                coalesce(is_on_arrival, false) DESC, day DESC, time DESC, estimate DESC, level DESC
        ) = 1"""
