import { ChevronRight } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";

/** A page's heading, behind a link to the list that it belongs to. */
export function Crumbs({
  list,
  href,
  title,
  children,
}: {
  list: string;
  href: string;
  title: string;
  children?: ReactNode;
}) {
  return (
    <div className="row crumbs">
      <Link href={href} aria-label={`Back to ${list.toLowerCase()}`}>
        {list}
      </Link>
      <ChevronRight className="muted" />
      <h1 className="clip">{title}</h1>
      {children}
    </div>
  );
}
