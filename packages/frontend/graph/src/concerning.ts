import { Refusal } from "@core/ir";

/** A refusal at a line of the user's own operator. Any other line is of the importer, and says nothing to them. */
export class UsersRefusal extends Refusal {}

/** Puts `subject` in front of any refusal. */
export function concerning<Result>(subject: string, work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    const reason = `${subject}: ${error.reason}`;
    throw error instanceof UsersRefusal ? new UsersRefusal(reason, error) : new Refusal(reason, { notes: error.notes });
  }
}
